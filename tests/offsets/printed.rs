//! Every position that tailrace prints is accepted back, and so are a set of GTIDs and a time.

use serde_json::{Value, json};

use super::kit::{FLAVOURS, FLAVOURS_AND_OLDEST, MYSQL, SOURCES_AND_MARIADB, caught_up, causes, head, history};
use super::kit::{next_events, next_rows, offsets, on, own_shop, quoted, set, shop, shown, skip_to};
use crate::support::workload::insert;
use crate::support::{Kind, Pipeline, Server, ids, wait_until};

/// The rows 1 to 4, of which 2 and 3 share a transaction, with a statement after that.
fn write(db: &Server) {
    insert(db, 1..=1);
    insert(db, 2..=3);
    db.sql("ALTER TABLE items ADD extra int; INSERT INTO items (id) VALUES (4)");
}

const AFTER_EACH_ROW: [&[i64]; 4] = [&[2, 3, 4], &[4], &[4], &[]];

fn positions_of_inserts(events: &[Value]) -> Vec<Value> {
    events.iter().filter(|event| event["op"] == "insert").map(|event| event["position"].clone()).collect()
}

#[track_caller]
fn inserts_after(pipeline: &Pipeline, position: &Value) -> Vec<i64> {
    set(pipeline, position);
    ids(&next_events(pipeline), "insert")
}

#[test]
fn on_mysql_an_events_position_leads_to_the_transactions_after_its_own() {
    let check = |db: Server| {
        insert(&db, 0..=0);
        let pipeline = caught_up(&db);
        write(&db);
        let events = next_events(&pipeline);
        let positions = positions_of_inserts(&events);
        assert_eq!(positions.iter().map(|it| inserts_after(&pipeline, it)).collect::<Vec<_>>(), AFTER_EACH_ROW);
        let statement = events.iter().find(|event| event["ddl"].is_string()).unwrap();
        assert_eq!(inserts_after(&pipeline, &statement["position"]), [4]);
        let read = pipeline.events().into_iter().find(|event| event["op"] == "read").unwrap();
        assert_eq!(inserts_after(&pipeline, &read["position"]), [1, 2, 3, 4]);
        pipeline.assert_replays(&db);
        assert_eq!(next_rows(Pipeline::new(&db).source("start", &quoted(&positions[3]))), json!([]));
    };
    on(FLAVOURS, |kind| check(shop(kind, 0)));
    check(own_shop(Kind::Mysql(57), &["gtid-mode=OFF"], 0));
}

#[test]
fn on_postgres_an_events_position_leads_another_pipeline_to_the_transactions_after_its_own() {
    let db = shop(Kind::NEWEST, 0);
    let [first, others @ ..] = ["a", "b", "c", "d", "e"].map(|name| {
        let mut pipeline = Pipeline::new(&db);
        pipeline.name(name).catch_up();
        pipeline
    });
    write(&db);
    let positions = positions_of_inserts(&next_events(&first));
    let found: Vec<_> = others.iter().zip(&positions).map(|(other, at)| inserts_after(other, at)).collect();
    assert_eq!(found, AFTER_EACH_ROW);
}

#[test]
fn the_historys_from_undoes_a_move_and_the_shown_position_changes_nothing() {
    on(SOURCES_AND_MARIADB, |kind| {
        let db = shop(kind, 1);
        let pipeline = caught_up(&db);
        insert(&db, 2..=2);
        let before = shown(&pipeline);
        set(&pipeline, &pipeline.status()["position"]);
        skip_to(&pipeline, &before);
        assert_eq!(shown(&pipeline), before);

        skip_to(&pipeline, &head(&db));
        let mistake = history(&pipeline).pop().unwrap();
        for end in ["from", "to", "from"] {
            set(&pipeline, &mistake[end]);
            assert_eq!(shown(&pipeline), mistake[end]);
        }
        assert_eq!(next_rows(&pipeline), json!([["insert", 2]]));
    });
}

#[test]
fn a_position_from_before_a_failover_leads_to_the_same_transaction_on_the_replica() {
    on(FLAVOURS, |kind| {
        // Both logs have the same names, so a position that went by its file would land in the wrong place.
        let mut primary = own_shop(kind, &[], 0);
        let replica = primary.replica();
        let (mut pipeline, mut behind) = (caught_up(&primary), caught_up(&primary));
        let status = pipeline.status()["position"].take();
        write(&primary);
        let positions = positions_of_inserts(&next_events(&pipeline));
        replica.catch_up_with(&primary);
        replica.promote();
        primary.crash();

        assert_eq!(inserts_after(behind.url(&replica.url()), &positions[1]), [4]);
        pipeline.url(&replica.url()).catch_up();
        assert_eq!(positions.iter().map(|it| inserts_after(&pipeline, it)).collect::<Vec<_>>(), AFTER_EACH_ROW);
        assert_eq!(inserts_after(&pipeline, &status), [1, 2, 3, 4]);
        pipeline.assert_replays(&replica);
        // An empty state knows of no other server, so it takes the `gtid` alone.
        let (mut fresh, gtid) = (Pipeline::new(&replica), json!({"gtid": positions[2]["gtid"]}));
        assert_eq!(next_rows(fresh.source("start", &quoted(&gtid))), json!([["insert", 4]]));
    });
}

#[test]
fn a_position_from_before_a_failover_is_accepted_after_a_reset() {
    on(FLAVOURS, |kind| {
        let mut primary = own_shop(kind, &[], 0);
        let replica = primary.replica();
        let (mut followed, mut behind) = (caught_up(&primary), caught_up(&primary));
        write(&primary);
        let positions = positions_of_inserts(&next_events(&followed));
        replica.catch_up_with(&primary);
        replica.promote();
        primary.crash();

        followed.url(&replica.url()).catch_up();
        for pipeline in [&followed, behind.url(&replica.url())] {
            offsets(pipeline, &["reset", "--to", "latest"]).succeeds();
            assert_eq!(inserts_after(pipeline, &positions[1]), [4]);
        }
    });
}

#[test]
fn a_set_of_gtids_alone_leads_to_the_transactions_outside_it() {
    on(FLAVOURS_AND_OLDEST, |kind| {
        let db = shop(kind, 0);
        let pipeline = caught_up(&db);
        let sets = [1, 2, 3].map(|id| {
            insert(&db, id..=id);
            json!({"gtid": db.gtids()})
        });
        assert_eq!([1, 0, 2].map(|index| inserts_after(&pipeline, &sets[index])), [&[3][..], &[2, 3], &[]]);
        let start = format!("{{ gtid = {} }}", sets[1]["gtid"]);
        assert_eq!(next_rows(Pipeline::new(&db).source("start", &start)), json!([["insert", 3]]));
    });
}

#[test]
fn a_time_leads_to_the_first_transaction_at_or_after_it() {
    on(FLAVOURS, |kind| {
        let db = own_shop(kind, &["default-time-zone=-07:00"], 0);
        let pipeline = caught_up(&db);
        insert(&db, 1..=1);
        let first = db.sql("SELECT UTC_TIMESTAMP()");
        wait_until("the next second", || db.holds(&format!("UTC_TIMESTAMP() > '{first}'")));
        let [utc, east] = [(0, "Z"), (2, "+02:00")].map(|(hours, zone)| {
            db.sql(&format!("SELECT '{first}' + INTERVAL '{hours}:0:1' HOUR_SECOND")).replace(' ', "T") + zone
        });
        insert(&db, 2..=2);
        db.sql("FLUSH BINARY LOGS");
        insert(&db, 3..=3);

        let inserts_from = |time: &str| {
            offsets(&pipeline, &["set", "--time", time]).succeeds();
            ids(&next_events(&pipeline), "insert")
        };
        assert_eq!(inserts_from(&utc), [2, 3]);
        assert_eq!(causes(&pipeline), json!([format!("offsets set --time {utc}")]));
        assert_eq!(inserts_from(&east), [2, 3]);
        assert_eq!(inserts_from("2001-01-01T00:00:00Z"), [1, 2, 3]);
        // MariaDB logs whole seconds.
        if kind == MYSQL {
            assert_eq!(inserts_from(pipeline.events().pop().unwrap()["time"].as_str().unwrap()), [3]);
        }
        pipeline.assert_replays(&db);
    });
}
