//! Tries each step of its config, and prints what came of them. A step that fails gives null, unless it says more.

use std::fs;
use std::net::{TcpStream, ToSocketAddrs};

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use tailrace_sdk::{Batch, Result, files};
use wasip2::filesystem::preopens::get_directories;

use crate::{Job, lent, network};

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Reach {
    Reach,
}

pub struct Explorer {
    pub steps: Vec<Vec<String>>,
}

impl Job for Explorer {
    fn apply(&mut self, batch: &Batch) -> Result<()> {
        let words = self.steps.iter().map(|step| step.iter().map(String::as_str).collect::<Vec<_>>());
        let report: Value = words.map(|step| attempt(&step, batch)).collect();
        println!("reached {report}");
        Ok(())
    }
}

fn done(succeeded: bool) -> Value {
    json!(succeeded.then_some("done"))
}

fn attempt(step: &[&str], batch: &Batch) -> Value {
    match *step {
        ["read", path] => json!(fs::read_to_string(path).ok()),
        ["write", path] => done(fs::write(path, "written").is_ok()),
        ["lines", folder, name] => {
            let written = files::open(folder, name).and_then(|file| file.write(&batch.encode("native"), 0));
            written.map_or_else(|cause| json!(cause.kind()), |()| done(true))
        }
        ["sync-behind", folder, name] => done(files::open(folder, name).map(|file| file.sync_behind()).is_ok()),
        ["remove", path] => done(fs::remove_file(path).is_ok()),
        ["rename", from, to] => done(fs::rename(from, to).is_ok()),
        ["hard-link", target, path] => done(fs::hard_link(target, path).is_ok()),
        // The name is within the first granted folder.
        ["link", target, name] => done(get_directories()[0].0.symlink_at(target, name).is_ok()),
        ["env"] => json!(std::env::vars().collect::<Vec<_>>()),
        ["socket", place] => done(TcpStream::connect(place).is_ok()),
        ["resolve", place] => done(place.to_socket_addrs().is_ok()),
        ["get", url] => json!(network::get(url)),
        ["talk", place, manner] => network::talk(place, manner).map_or_else(network::report, Value::from),
        ["crowd", place] => network::crowd(place),
        ["mysql", place] => lent::mysql(place),
        ["kafka", ref places @ ..] => lent::kafka(places),
        ["aws"] => lent::aws(),
        _ => panic!("there is no step {step:?}"),
    }
}
