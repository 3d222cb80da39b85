//! Which files there are, where, and with which columns.

use std::collections::BTreeSet;

use super::kit::{duck, files, folder_sink, lake, log};
use super::s3::{Gateway, static_keys};
use crate::support::workload::Workload;
use crate::support::{OUTPUT, Server};

#[test]
fn a_flush_is_one_file_under_its_date_whose_rows_have_their_events_op_id_time_and_omitted() {
    let db = Server::start();
    Workload::Toasted.create(&db, 1);
    let mut pipeline = lake(&db);
    let beside = format!("[[sink]]\nplugin = 'file'\nconfig.path = '{}'", OUTPUT);
    pipeline.env("TAILRACE_FLUSH_INTERVAL", "0s").sinks(&folder_sink(&beside)).catch_up();
    db.sql(
        "INSERT INTO documents VALUES (2, 0, 'short'); UPDATE documents SET n = 1 WHERE id = 1;
         UPDATE documents SET id = 3 WHERE id = 1; DELETE FROM documents WHERE id = 2; TRUNCATE documents",
    );
    pipeline.sinks(&folder_sink(&format!("config.compression = 'gzip'\n{beside}"))).catch_up();
    let (place, log) = (pipeline.folder.path(), log("public/documents"));

    let rows = duck(place, &format!("SELECT _op, id, n, length(body), _omitted FROM {log} ORDER BY _id, _op"));
    let expected = [
        "read|1|0|2240|[]",
        "insert|2|0|5|[]",
        "update|1|1||[body]",
        "delete|1|||[]",
        "insert|3|1||[body]",
        "delete|2|||[]",
        "truncate||||[]",
    ];
    assert_eq!(rows, expected);
    let events = format!("read_json('{}', columns = {{id: text, op: text, time: timestamptz}})", OUTPUT);
    let stamps = duck(place, &format!("SELECT id, time FROM {events} WHERE op <> 'schema'"));
    assert_eq!(duck(place, &format!("SELECT DISTINCT _id, _time FROM {log} ORDER BY _id")), stamps);

    let dated = "SELECT count(DISTINCT filename) = count(DISTINCT change_date), bool_and(change_date = _time::date)
                 FROM read_parquet('lake/public/documents/*/*.parquet', hive_partitioning = true, filename = true)
                 WHERE _op <> 'read'";
    assert_eq!(duck(place, dated), ["true|true"]);
    let codecs = "SELECT DISTINCT compression FROM parquet_metadata('lake/public/documents/*/*.parquet') ORDER BY 1";
    assert_eq!(duck(place, codecs), ["GZIP", "SNAPPY"]);
}

#[test]
fn odd_names_stay_apart_and_inside_the_folder_or_the_prefix() {
    let (db, s3) = (Server::start(), Gateway::start("names"));
    db.sql(
        r#"CREATE TABLE "Order Lines" (id int PRIMARY KEY, "Id" int, _op int, change_date int, "a.b ""é""" int);
           CREATE TABLE "order lines" (id int PRIMARY KEY);
           CREATE SCHEMA "../up"; CREATE TABLE "../up"."_é*=" (id int PRIMARY KEY);
           INSERT INTO "Order Lines" VALUES (1, 2, 3, 4, 5);
           INSERT INTO "order lines" VALUES (6); INSERT INTO "../up"."_é*=" VALUES (7)"#,
    );
    let mut pipeline = lake(&db);
    pipeline.sinks(&folder_sink(&s3.sink_at(&s3.origin(), &static_keys()))).catch_up();

    let (fetched, folders) =
        (s3.fetch(), ["%2E%2E%2Fup/%5F%C3%A9%2A%3D", "public/!order%20!lines", "public/order%20lines"]);
    for place in [pipeline.folder.path(), fetched.path()] {
        let paths = files(&place.join("lake"));
        let found = BTreeSet::from_iter(paths.iter().filter_map(|path| Some(path.split_once("/change_date=")?.0)));
        assert_eq!(Vec::from_iter(found), folders);
        let row =
            |folder| format!("SELECT to_json(t) FROM (SELECT * EXCLUDE (_id, _time, _table) FROM {}) t;", log(folder));
        let expected = [
            r#"{"_op":"read","id":7,"_omitted":[]}"#,
            r#"{"_op":"read","id":1,"Id_":2,"_op_":3,"change_date_":4,"a.b \"é\"":5,"_omitted":[]}"#,
            r#"{"_op":"read","id":6,"_omitted":[]}"#,
        ];
        assert_eq!(duck(place, &folders.map(row).concat()), expected);
    }
}
