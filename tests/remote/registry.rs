//! From Docker's registry, to which ORAS has pushed.

use std::process::Command;

use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD};
use ring::rand::SystemRandom;
use ring::signature::{ECDSA_P384_SHA384_FIXED_SIGNING, EcdsaKeyPair};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use serde_json::{Value, json};

use super::{WASM, digest, pinned, trusting};
use crate::support::certificates::Authority;
use crate::support::endpoint::{Endpoint, Response};
use crate::support::workload::{insert, shop};
use crate::support::{Pipeline, Run, Service, program};

/// Of `ada:sesame`.
const LOGIN: &str = "YWRhOnNlc2FtZQ==";

/// `settings` join its config, and those under `http` that section.
fn registry(settings: Value) -> Service {
    Service::start(move |folder, port| {
        let mut config = settings.clone();
        config["version"] = "0.1".into();
        config["storage"] = json!({"filesystem": {"rootdirectory": folder}});
        config["http"]["addr"] = format!("127.0.0.1:{port}").into();
        std::fs::write(folder.join("config.yml"), config.to_string()).unwrap();
        let mut command = Command::new(program("registry", "docker-registry"));
        command.arg("serve").arg(folder.join("config.yml"));
        command
    })
}

fn oras(pipeline: &Pipeline, arguments: &[&str]) -> String {
    Run::spawn(pipeline.program(program("oras", "oras")).args(arguments)).wait().succeeds().stdout
}

/// A token that the registry takes for `team/geo`.
fn token(authority: &Authority) -> String {
    let ((certificate, key), random) = (authority.issue("tokens"), SystemRandom::new());
    let certificate = BASE64_STANDARD.encode(CertificateDer::from_pem_slice(certificate.as_bytes()).unwrap());
    let key = PrivateKeyDer::from_pem_slice(key.as_bytes()).unwrap();
    let key = EcdsaKeyPair::from_pkcs8(&ECDSA_P384_SHA384_FIXED_SIGNING, key.secret_der(), &random).unwrap();
    let access = json!([{"type": "repository", "name": "team/geo", "actions": ["pull", "push"]}]);
    let parts = [
        json!({"typ": "JWT", "alg": "ES384", "x5c": [certificate]}),
        json!({"iss": "tokens", "aud": "shop registry", "sub": "ada", "exp": u32::MAX, "access": access}),
    ];
    let signed = parts.map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
    format!("{signed}.{}", BASE64_URL_SAFE_NO_PAD.encode(key.sign(&random, signed.as_bytes()).unwrap()))
}

#[test]
fn a_private_one_is_pulled_with_a_token_and_then_starts_without_the_registry() {
    let (db, authority) = (shop(1), Authority::named("Shop"));
    let mut pipeline = trusting(&db, &authority);
    let (token, (certificate, key)) = (token(&authority), authority.issue("127.0.0.1"));
    let grant = json!({"token": token}).to_string();
    let tokens = Endpoint::serve_securely(authority.server("127.0.0.1", None), move |request| {
        let is_known = request.headers.get("authorization") == Some(&format!("Basic {LOGIN}"));
        if is_known { Response::new(200).body(grant.clone()) } else { Response::new(401) }
    });
    pipeline.write("registry.pem", certificate);
    pipeline.write("registry.key", key);
    let mut registry = registry(json!({
        "http": {"tls": {"certificate": pipeline.path("registry.pem"), "key": pipeline.path("registry.key")}},
        "auth": {"token": {
            "realm": tokens.url(),
            "service": "shop registry",
            "issuer": "tokens",
            "rootcertbundle": pipeline.path("roots.pem"),
        }},
    }));
    let server = format!("127.0.0.1:{}", registry.port());
    pipeline.write("plugin.wasm", &*WASM);
    let push = ["push", "--ca-file=roots.pem", "-u", "ada", "-p", "sesame"];
    for reference in ["team/geo:1.0", "team/geo:1.1"].map(|name| format!("{server}/{name}")) {
        oras(&pipeline, &[&push[..], &[&reference, "plugin.wasm:application/wasm"]].concat());
    }

    for login in ["", "ada:guess@"] {
        pipeline.transforms(&pinned(&format!("oci://{login}{server}/team/geo:1.0")));
        pipeline.try_catch_up().fails(2, &["401 Unauthorized", "docker login"]).never_shows(&["guess"]);
    }
    pipeline.write("password", "sesame\r\n");
    pipeline.transforms(&pinned(&format!("oci://ada:${{file:password}}@{server}/team/geo:1.0")));
    pipeline.catch_up().logs(&["reached []"]).never_shows(&["sesame", LOGIN, &token]);
    let asked = tokens.requests().pop().unwrap();
    assert_eq!(asked.path(), "/changes?service=shop+registry&scope=repository%3Ateam%2Fgeo%3Apull");

    oras(&pipeline, &["login", "--ca-file=roots.pem", "-u", "ada", "-p", "sesame", &server]);
    pipeline.transforms(&pinned(&format!("oci://{server}/team/geo:1.1"))).catch_up().logs(&["fetching"]);
    registry.crash();
    insert(&db, 2..=2);
    pipeline.catch_up().logs(&["reached []"]);
    pipeline.assert_replays(&db);
    assert_eq!(pipeline.status()["transforms"][0]["name"], "geo");
}

#[test]
fn the_component_is_found_by_tag_or_digest_and_among_other_files() {
    let (db, registry) = (shop(0), registry(json!({})));
    let mut pipeline = trusting(&db, &Authority::named("Shop"));
    let repository = format!("127.0.0.1:{}/geo", registry.port());
    pipeline.write("plugin.wasm", &*WASM);
    pipeline.write("other.wasm", b"\0asm");
    pipeline.write("README.md", "Adds a country.");
    let push = |tag: &str, files: &[&str]| {
        let pushed = oras(&pipeline, &[&["push", "--plain-http", &format!("{repository}:{tag}")], files].concat());
        pushed.rsplit_once("Digest: ").unwrap().1.trim().to_owned()
    };
    let manifest = push("latest", &["README.md", "plugin.wasm"]);
    push("several", &["other.wasm", "plugin.wasm"]);
    push("moved", &["other.wasm"]);
    push("words", &["README.md"]);
    let described =
        oras(&pipeline, &["manifest", "fetch", "--plain-http", "--descriptor", &format!("{repository}:latest")]);
    let mut entry: Value = serde_json::from_str(&described).unwrap();
    entry["platform"] = json!({"architecture": "wasm", "os": "wasip2"});
    let index =
        json!({"schemaVersion": 2, "mediaType": "application/vnd.oci.image.index.v1+json", "manifests": [entry]});
    pipeline.write("index.json", index.to_string());
    oras(&pipeline, &["manifest", "push", "--plain-http", &format!("{repository}:index"), "index.json"]);

    let inspected = pipeline.command(&["plugin", "inspect", &format!("oci://{repository}:index")]);
    inspected.succeeds().prints(&["probe", "transform", &digest(&WASM)]);

    let mut check =
        |version: &str| pipeline.transforms(&pinned(&format!("oci://{repository}{version}"))).command(&["check"]);
    for version in ["", &format!("@{manifest}"), ":several"] {
        check(version).succeeds().logs(&["fetching"]);
    }
    check(":moved").exits(2).prints(&["has the sha256", &digest(b"\0asm")]);
    check(":words").exits(2).prints(&["holds no WebAssembly file", "oras push"]);
    check(":absent").exits(2).prints(&["404 Not Found", "version"]);
}
