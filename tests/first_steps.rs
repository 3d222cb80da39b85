//! `check` takes a new user from a server as it was installed to a running pipeline. The user here knows nothing but
//! how to run SQL, edit a file and restart a server, and does only what the messages say.

use crate::init::without_config;
use crate::support::workload::{create_items, insert};
use crate::support::{Kind, Pipeline, Server};

const PASSWORD: &str = "hunter2";
/// Some faults hide others: nothing shows before the log-in works.
const MOST_CHECKS: usize = 5;
const VERBS: [&str; 4] = ["ALTER ", "CREATE ", "GRANT ", "SET "];

/// The statements in a message, each from its verb to its semicolon.
fn statements(mut message: &str) -> Vec<String> {
    let mut found = Vec::new();
    while let Some(start) = VERBS.iter().filter_map(|verb| message.find(verb)).min()
        && let Some((statement, rest)) = message[start..].split_once(';')
    {
        found.push(statement.replace("'…'", &format!("'{PASSWORD}'")));
        message = rest;
    }
    found
}

fn obey(fault: &str, db: &mut Server, pipeline: &Pipeline) {
    for statement in statements(fault) {
        db.sql(&statement);
    }
    if fault.contains("option file") {
        let made_global = statements(fault).into_iter().filter_map(|set| Some(set.strip_prefix("SET GLOBAL ")?.into()));
        let quoted = fault.split('`').skip(1).step_by(2).filter(|text| text.contains(" = ")).map(String::from);
        quoted.chain(made_global).for_each(|setting: String| db.add_setting(&setting.replace([' ', '\''], "")));
    }
    if let Some((_, rest)) = fault.split_once("set `source.publication` to ") {
        let key = format!("[source]\npublication = '{}'", rest.split(':').next().unwrap());
        pipeline.write("tailrace.toml", pipeline.read("tailrace.toml").replace("[source]", &key));
    }
    if fault.contains("restart") {
        db.restart();
    }
}

fn is_led_to_a_running_pipeline(mut db: Server) {
    create_items(&db, 2);
    let pipeline = without_config(&db);
    pipeline.command(&["init", &db.url_as(&format!("newcomer:{PASSWORD}"))]).succeeds();
    // Such as one that `init` did not see.
    db.sql("CREATE TABLE visits (n int); INSERT INTO visits VALUES (1)");

    for round in 1.. {
        let checked = pipeline.command(&["check"]).never_shows(&[PASSWORD]);
        println!("{}", checked.stdout);
        let left_out = checked.stdout.lines().filter(|line| line.starts_with("warning: left out"));
        let faults: Vec<&str> = left_out.chain(checked.stdout.split("fault: ").skip(1)).collect();
        if faults.is_empty() {
            checked.succeeds().prints(&["ready to run"]);
            break;
        }
        assert!(round < MOST_CHECKS, "there are still faults");
        faults.into_iter().for_each(|fault| obey(fault, &mut db, &pipeline));
    }

    let mut run = pipeline.start_streaming();
    insert(&db, 3..=3);
    db.sql("UPDATE visits SET n = 2");
    run.wait_until("the changes arrive", |_| pipeline.replay() == db.tables());
    run.stop();
}

#[test]
fn on_postgres() {
    for kind in [Kind::OLDEST, Kind::NEWEST] {
        let mut db = Server::as_installed(kind);
        db.require_login("host", "scram-sha-256");
        is_led_to_a_running_pipeline(db);
    }
}

#[test]
fn on_mysql() {
    for kind in [Kind::Mysql(57), Kind::Mysql(84), Kind::Mariadb] {
        is_led_to_a_running_pipeline(Server::as_installed(kind));
    }
}
