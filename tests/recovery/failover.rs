//! A replica takes over while the pipeline is behind.

use super::page::recipe;
use super::{MISSED, MYSQL, POSTGRES, REPLACED, assert_whole, delivered, last_time, since_snapshot};
use crate::support::workload::insert;
use crate::support::{Kind, Server, wait_until};

#[test]
fn with_gtids_nothing_is_lost_or_repeated() {
    let recipe = recipe("MySQL with GTIDs, and MariaDB");
    for kind in [Kind::Mysql(57), Kind::Mariadb] {
        let (mut primary, mut pipeline) = delivered(kind, &[]);
        let replica = primary.replica();
        primary.sql(MISSED);
        replica.catch_up_with(&primary);
        replica.promote();
        primary.crash();

        recipe.assert_quotes("nothing is missing", &recipe.follow(&mut pipeline, &[("URL", &replica.url())]).stderr);
        assert_eq!(since_snapshot(&pipeline), ["delete 1", "update 2", "insert 3"]);
        assert_whole(&replica, &pipeline);
    }
}

#[test]
fn without_gtids_the_last_change_is_repeated_and_nothing_is_lost() {
    let (recipe, settings) = (recipe("MySQL without GTIDs"), ["gtid-mode=OFF"]);
    let ((mut primary, mut pipeline), replica) = (delivered(MYSQL, &settings), Server::with(MYSQL, &settings));
    replica.sql(&format!(
        "CHANGE REPLICATION SOURCE TO SOURCE_HOST = '127.0.0.1', SOURCE_PORT = {}, SOURCE_USER = 'root'; START REPLICA",
        primary.port()
    ));
    let replicate = |statements: &str| {
        primary.sql(statements);
        let (file, pos) = primary.log_end();
        wait_until("the replica has caught up", || replica.holds(&format!("SOURCE_POS_WAIT('{file}', {pos}, 1) >= 0")));
    };
    replicate("INSERT INTO items (id) VALUES (4)");
    replicate("INSERT INTO items (id) VALUES (5)");
    pipeline.catch_up();
    replicate(MISSED);
    replica.promote();
    primary.crash();
    recipe.assert_symptom(pipeline.url(&replica.url()), 1, "no GTIDs");

    let time = last_time(&pipeline);
    recipe.follow(pipeline.url(&primary.url()), &[("URL", &replica.url()), ("TIME", &time)]);
    assert_eq!(since_snapshot(&pipeline), ["insert 4", "insert 5", "insert 5", "delete 1", "update 2", "insert 3"]);
    assert_whole(&replica, &pipeline);
}

#[test]
fn a_promoted_standby_gets_a_slot_and_is_read_again() {
    let recipe = recipe("PostgreSQL without the slot");
    let (mut primary, mut pipeline) = delivered(POSTGRES, &[]);
    let standby = primary.standby(&[]);
    primary.sql(MISSED);
    standby.await_replay_of(&primary);
    assert!(standby.holds("pg_promote()"));
    // The sinks get a row that the standby never will.
    insert(&primary, 4..=4);
    pipeline.catch_up();
    primary.crash();
    recipe.assert_symptom(pipeline.url(&standby.url()), 1, "is gone");

    recipe.follow(pipeline.url(&primary.url()), &[("URL", &standby.url())]);
    assert_eq!(since_snapshot(&pipeline), [&["delete 1", "update 2", "insert 3", "insert 4"][..], &REPLACED].concat());
    assert_whole(&standby, &pipeline);
}
