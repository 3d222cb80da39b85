//! Pipelines into the folder `lake`, and DuckDB to read it.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use crate::support::{Pipeline, Server, program};

pub const AT_ONCE: &str = "flush.interval = '0s'";

pub fn folder_sink(rest: &str) -> String {
    format!("[[sink]]\nplugin = 'parquet'\nconfig.path = 'lake'\n{rest}\n")
}

/// It finds none of the developer's AWS credentials, and asks no metadata service for any.
pub fn lake(db: &Server) -> Pipeline {
    let mut pipeline = Pipeline::new(db);
    let names = std::env::vars_os().filter_map(|(name, _)| name.into_string().ok());
    for name in names.filter(|name| name.starts_with("AWS_")) {
        pipeline.env(&name, "");
    }
    for (name, file) in [("AWS_SHARED_CREDENTIALS_FILE", "aws/credentials"), ("AWS_CONFIG_FILE", "aws/config")] {
        let path = pipeline.path(file);
        pipeline.env(name, path.to_str().unwrap());
    }
    pipeline.env("AWS_EC2_METADATA_DISABLED", "true").sinks(&folder_sink(""));
    pipeline
}

/// Runs DuckDB in the folder that has `lake`. Rows come as from `psql`.
#[track_caller]
pub fn duck(place: &Path, sql: &str) -> Vec<String> {
    let mut duckdb = Command::new(program("duckdb", "duckdb"));
    duckdb.current_dir(place).stdin(Stdio::null());
    duckdb.args(["-no-init", "-bail", "-list", "-noheader", "-nullvalue", "", "-c"]);
    let settings = "SET autoinstall_known_extensions = false; SET threads = 1; SET TimeZone = 'UTC';";
    let output = duckdb.arg(format!("{settings} {sql}")).output().unwrap();
    assert!(output.status.success(), "{}\nin: {sql}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().lines().map(String::from).collect()
}

/// All rows of a table's folder, such as `public/items`, for a `FROM`.
pub fn log(folder: &str) -> String {
    format!("read_parquet('lake/{folder}/*/*.parquet', union_by_name = true, hive_partitioning = false)")
}

/// The paths of all files below a folder, from there, in order.
pub fn files(folder: &Path) -> Vec<String> {
    let mut paths = Vec::new();
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let name = entry.file_name().into_string().unwrap();
        if entry.path().is_dir() {
            paths.extend(files(&entry.path()).into_iter().map(|path| format!("{name}/{path}")));
        } else {
            paths.push(name);
        }
    }
    paths.sort();
    paths
}

/// What the manual's queries give for a table in `public`, in the order of the text.
#[track_caller]
pub fn current(place: &Path, table: &str, key: Option<&str>) -> Vec<String> {
    let blocks = include_str!("../../docs/sinks/parquet.md").split("```sql\n").skip(1);
    let blocks: Vec<&str> = blocks.map(|rest| rest.split_once("```").unwrap().0).collect();
    let [view, keyed, keyless] = blocks[..] else { panic!("the manual has other queries: {blocks:?}") };
    let view = view.replace("/items/", &format!("/{table}/"));
    let view = view.replace("id AS _key", &format!("{} AS _key", key.unwrap_or("NULL")));
    let mut rows = duck(place, &format!("{view}{}", if key.is_some() { keyed } else { keyless }));
    rows.sort();
    rows
}

#[track_caller]
pub fn assert_current(place: &Path, db: &Server, table: &str, key: Option<&str>) {
    let held = db.sql(&format!("SELECT * FROM {table}"));
    let mut held: Vec<&str> = held.lines().collect();
    held.sort();
    assert_eq!(current(place, table, key), held, "the current rows of {table}");
}

/// Reads every visible file to its end, so one that is partial fails too.
#[track_caller]
pub fn assert_no_repeats(place: &Path) {
    let repeated = format!("SELECT *, count(*) FROM {} GROUP BY ALL HAVING count(*) > 1", log("public/*"));
    assert_eq!(duck(place, &repeated), [""; 0]);
}
