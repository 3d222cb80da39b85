//! A snapshot writes nothing to the source, so it works where nothing may be written.

use super::kit::{KINDS, WALK, await_end, busy_shop, churn, on, request, stock, with_only_visits};
use crate::mysql::kit::{FLAVOURS, reader_url};
use crate::support::{Kind, Pipeline, Server};

/// Requests a snapshot of each manner from `db` while `primary` is written to.
fn snapshots_under_churn(pipeline: &mut Pipeline, db: &Server, primary: &Server) {
    let mut run = pipeline.source("snapshot", WALK).start_streaming();
    let churn = churn(primary, 67);
    request(pipeline, db, "documents", &["--blocking"]);
    request(pipeline, db, "visits", &[]);
    request(pipeline, db, "items", &["--replace"]);
    request(pipeline, db, "items", &["--where", "id < 10"]);
    await_end(pipeline, &mut run);
    drop(churn);
    run.stop().never_shows(&["cancelled"]);
}

#[test]
fn read_and_replication_grants_are_enough() {
    on(KINDS, |kind| {
        let db = busy_shop(kind);
        let mut pipeline = Pipeline::new(&db);
        if kind.is_mysql() {
            pipeline.url(&reader_url(&db));
        } else {
            db.sql(
                "CREATE ROLE reader LOGIN REPLICATION; ALTER ROLE reader SET default_transaction_read_only = on;
                 GRANT SELECT ON items, visits, documents TO reader; CREATE PUBLICATION owners FOR ALL TABLES",
            );
            pipeline.url(&db.url_as("reader")).source("publication", "'owners'");
        }
        request(pipeline.source("start", "'latest'"), &db, "visits", &[]);
        pipeline.catch_up();
        snapshots_under_churn(&mut pipeline, &db, &db);
        pipeline.catch_up();
        pipeline.assert_replays(&db);
    });
}

#[test]
fn a_read_only_mysql_replica_can_be_the_source() {
    on(FLAVOURS, |kind| {
        let primary = Server::with(kind, &[]);
        stock(&primary);
        let url = reader_url(&primary);
        let replica = primary.replica();
        replica.sql(if kind == Kind::Mariadb {
            "SET GLOBAL read_only = ON"
        } else {
            "SET GLOBAL super_read_only = ON"
        });
        replica.catch_up_with(&primary);

        let mut pipeline = with_only_visits(&replica);
        pipeline.url(&url.replace(&primary.port().to_string(), &replica.port().to_string()));
        snapshots_under_churn(&mut pipeline, &replica, &primary);
        replica.catch_up_with(&primary);
        pipeline.catch_up();
        pipeline.assert_replays(&primary);
        assert_eq!(replica.gtids(), primary.gtids());
    });
}
