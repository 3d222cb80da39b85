//! A plugin that was built against a released interface runs for ever. `wit-1.0.0` is that text, and is never edited.

mod promises;

use std::path::Path;

use serde_json::json;

use self::promises::{Text, broken};
use crate::install::later_release;
use crate::support::probes::probe;
use crate::support::workload::shop;
use crate::support::{OUTPUT, Pipeline, Run, binary, checkout};

fn assert_runs_the_frozen_plugin(tailrace: &Path) {
    let (db, plugin) = (shop(1), format!("plugin = '{}'\n", probe("frozen")));
    let mut pipeline = Pipeline::new(&db);
    pipeline.transforms(&format!("[[transform]]\n{plugin}"));
    pipeline.sinks(&format!("[[sink]]\n{plugin}[[sink]]\nplugin = 'file'\nconfig.path = '{OUTPUT}'"));
    let outcome = Run::spawn(pipeline.program(tailrace).args(["run", "--until-caught-up"])).wait();
    outcome.succeeds().logs(&[r#""after":{"id":1,"n":0,"note":"ITEM 1"}"#]);
    assert_eq!(pipeline.rows(), [json!(["read", "items", {"id": 1, "n": 0, "note": "ITEM 1"}])]);
}

#[test]
fn a_component_of_the_frozen_text_runs_in_this_host() {
    assert_runs_the_frozen_plugin(&binary());
}

#[test]
fn a_component_of_the_frozen_text_runs_in_a_host_whose_interface_has_grown() {
    let host = std::fs::read(later_release()).unwrap();
    for grown in ["tailrace:plugin/host@1.99.0", "[method]description.set-homepage", "tailrace:plugin/tides@1.99.0"] {
        assert!(memchr::memmem::find(&host, grown.as_bytes()).is_some(), "the host has no {grown}");
    }
    assert_runs_the_frozen_plugin(later_release());
}

#[test]
fn the_interface_keeps_every_promise_of_the_frozen_text() {
    let broken = broken(&Text::read(&checkout("tests/frozen/wit-1.0.0")), &Text::read(&checkout("wit")));
    assert!(broken.is_empty(), "these changes to wit/ would break plugins that are already built:\n{broken:#?}");
}

#[test]
fn only_an_edit_that_old_components_survive_keeps_the_promises() {
    let frozen = Text::read(&checkout("tests/frozen/wit-1.0.0"));
    let edits = [
        ("@1.0.0", "@1.1.0", None),
        ("needs-aws: func();", "needs-aws: func(); needs-gcp: func();", None),
        ("interface net {", "interface tides { height: func() -> u32; }\ninterface net {", None),
        ("@1.0.0", "@2.0.0", Some("tailrace:aws@1/")),
        ("needs-aws: func();", "", Some("description.needs-aws")),
        ("amount: u64", "amount: u32", Some("/host.count")),
        ("json(string),", "json(string), uuid(string),", Some("/data.value")),
        ("nullable: bool,", "nullable: bool, comment: string,", Some("/data.column")),
        ("warn, error }", "error, warn }", Some("/host.level")),
        ("    learn: func", "    pause: func();\n    learn: func", Some("world sink")),
        ("    import net;", "", Some("world imports")),
    ];
    for (old, new, culprit) in edits {
        let broken = broken(&frozen, &frozen.edited(old, new));
        match culprit {
            Some(culprit) => assert!(broken.iter().any(|line| line.contains(culprit)), "{new}: {broken:#?}"),
            None => assert_eq!(broken, [""; 0], "{new}"),
        }
    }
}
