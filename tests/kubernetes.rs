//! The manifests in `examples/kubernetes`.

use std::fs;

use serde_json::Value;

use crate::support::{Outcome, Run, Scratch, binary, checkout, isolated, program};

/// Each manifest, the example whose config it has, and its resources.
const MANIFESTS: [(&str, &str, [&str; 3]); 2] = [
    ("reader", "reader", ["configmap", "service", "statefulset"]),
    ("workers", "worker", ["configmap", "deployment", "poddisruptionbudget"]),
];

fn manifest(name: &str) -> String {
    fs::read_to_string(checkout(&format!("examples/kubernetes/{name}.yaml"))).unwrap()
}

fn run_on(manifest: &str, name: &str, arguments: &[&str]) -> Outcome {
    let folder = Scratch::default();
    fs::write(folder.join("manifest.yaml"), manifest).unwrap();
    Run::spawn(isolated(program("kubernetes", name)).args(arguments).arg(folder.join("manifest.yaml"))).wait()
}

fn validate(manifest: &str, version: &str) -> Outcome {
    run_on(manifest, "kubernetes-validate", &["--strict", "--kubernetes-version", version])
}

#[test]
fn they_fit_the_schema_of_an_old_and_a_new_api() {
    for (name, _, kinds) in MANIFESTS {
        for version in ["1.28", "1.37"] {
            // A kind that it does not know is only a warning.
            let passed = kinds.map(|kind| format!("passed for resource {kind}/"));
            validate(&manifest(name), version).succeeds().prints(&passed.each_ref().map(String::as_str));
        }
    }
    validate(&manifest("reader").replace("livenessProbe", "livelinessProbe"), "1.37").exits(1).prints(&["liveliness"]);
}

#[test]
fn their_configs_are_the_examples_with_the_state_on_the_volume_and_the_probes_port() {
    let script = "import json, sys, yaml; print(json.dumps(list(yaml.safe_load_all(open(sys.argv[1])))))";
    for (name, example, _) in MANIFESTS {
        let printed = run_on(&manifest(name), "python", &["-c", script]).succeeds().stdout;
        let resources: Vec<Value> = serde_json::from_str(&printed).unwrap();
        let text = resources[0]["data"]["tailrace.toml"].as_str().unwrap();
        let pod = resources.iter().find_map(|resource| resource["spec"]["template"].get("spec")).unwrap();
        let container = &pod["containers"][0];
        let mount = |name: &str| {
            let mounts = container["volumeMounts"].as_array().unwrap();
            mounts.iter().find(|mount| mount["name"] == name).unwrap()["mountPath"].as_str().unwrap()
        };

        let mut config: toml::Table = toml::from_str(text).unwrap();
        let (state, http) = (config.remove("state").unwrap(), config.remove("http").unwrap());
        let original = fs::read_to_string(checkout(&format!("examples/{example}.toml"))).unwrap();
        assert_eq!(config, toml::from_str(&original).unwrap());
        assert!(state.as_str().unwrap().starts_with(mount("state")));
        assert_eq!(http["listen"].as_str().unwrap(), format!("0.0.0.0:{}", container["ports"][0]["containerPort"]));
        assert_eq!(container["workingDir"], mount("config"));
        assert_eq!(container["livenessProbe"]["httpGet"]["path"], "/healthz");
        assert_eq!(container["readinessProbe"]["httpGet"]["path"], "/readyz");

        // The pod's variables are all that the config needs. `status` connects to nothing.
        let folder = Scratch::default();
        fs::write(folder.join("tailrace.toml"), text.replace(mount("state"), ".")).unwrap();
        let mut status = isolated(binary());
        for variable in container["env"].as_array().unwrap() {
            status.env(variable["name"].as_str().unwrap(), variable["value"].as_str().unwrap_or("postgres://db/shop"));
        }
        Run::spawn(status.arg("status").current_dir(folder.path())).wait().succeeds().prints(&["stopped"]);
    }
}
