//! gh-ost and pt-online-schema-change alter a copy and swap it in. These tests send the statements that they send.

use serde_json::json;

use super::kit::{FLAVOURS, FLAVOURS_AND_OLDEST, MYSQL, caught_up, events_from, on, outline, shop, user};
use crate::support::{Pipeline, Server};

const GH_OST: [&str; 2] = [
    "create /* gh-ost */ table `_items_ghc` (id bigint unsigned auto_increment, hint varchar(64) charset ascii not null,
         value varchar(4096) charset ascii not null, primary key(id), unique key hint_uidx(hint)) auto_increment=256;
     create /* gh-ost */ table `_items_gho` like `items`;
     alter /* gh-ost */ table `_items_gho` CHANGE note label text, ADD extra int AFTER id;
     insert /* gh-ost */ into `_items_ghc` (hint, value) values ('state', 'GhostTableMigrated');
     insert /* gh-ost */ ignore into `_items_gho` (id, n, label) (select id, n, note from `items` lock in share mode);
     UPDATE items SET n = 5 WHERE id = 1;
     update /* gh-ost */ `_items_gho` set n = 5 where id = 1;",
    "create /* gh-ost */ table `_items_del` (id int auto_increment primary key) comment='ghost-cut-over-sentry';
     drop /* gh-ost */ table if exists `_items_del`;
     rename /* gh-ost */ table `items` to `_items_del`, `_items_gho` to `items`;
     drop /* gh-ost */ table if exists `_items_ghc`;
     drop /* gh-ost */ table if exists `_items_del`;",
];

const PERCONA: [&str; 2] = [
    "CREATE TABLE `_items_new` (`id` int NOT NULL, `n` int DEFAULT NULL, `note` text, PRIMARY KEY (`id`)) ENGINE=InnoDB;
     ALTER TABLE `_items_new` CHANGE note label text, ADD extra int AFTER id;
     CREATE TRIGGER `pt_osc_items_upd` AFTER UPDATE ON `items` FOR EACH ROW
         REPLACE INTO `_items_new` (id, n, label) VALUES (NEW.id, NEW.n, NEW.note);
     UPDATE items SET n = 5 WHERE id = 1;
     INSERT LOW_PRIORITY IGNORE INTO `_items_new` (id, n, label) SELECT id, n, note FROM `items` LOCK IN SHARE MODE;",
    "ANALYZE TABLE `_items_new` /* pt-online-schema-change */;
     RENAME TABLE `items` TO `_items_old`, `_items_new` TO `items`;
     DROP TABLE IF EXISTS `_items_old`;
     DROP TRIGGER IF EXISTS `pt_osc_items_upd`;",
];

/// pt-online-schema-change's `drop_swap`, and gh-ost's `two-step`.
const IN_TWO_STEPS: [(&str, [&str; 2]); 2] = [
    ("_items_new", ["DROP TABLE IF EXISTS items", "RENAME TABLE _items_new TO items"]),
    ("_items_gho", ["ALTER TABLE items RENAME _items_del", "ALTER TABLE _items_gho RENAME items"]),
];

fn fill_copy(db: &Server, copy: &str, change: &str) {
    db.sql(&format!(
        "CREATE TABLE {copy} LIKE items; ALTER TABLE {copy} {change};
         INSERT IGNORE INTO {copy} (id, n, note) SELECT * FROM items"
    ));
}

/// One pipeline restarts between the copy and the cut-over, and one reads both when the work tables are long gone.
fn is_one_schema_event([copy, cut_over]: [&str; 2]) {
    let expected = [
        json!(["update", "items", {"id": 1, "n": 5, "note": "item 1"}]),
        json!(["schema", "items", ["id", "extra", "n", "label"], null, {"note": "label"}]),
        json!(["insert", "items", {"id": 3, "extra": 4, "n": 0, "label": "new"}]),
    ];
    on(FLAVOURS_AND_OLDEST, |kind| {
        let db = shop(kind, 2);
        let (restarted, late) = (caught_up(&db), caught_up(&db));
        let mut events = events_from(&db, &restarted, copy);
        events.extend(events_from(&db, &restarted, &format!("{cut_over} INSERT INTO items VALUES (3, 4, 0, 'new')")));
        assert_eq!(outline(&events), expected);
        assert_eq!(outline(&events_from(&db, &late, "")), expected);
        restarted.assert_replays(&db);
    });
}

#[test]
fn a_gh_ost_migration_is_one_schema_event() {
    is_one_schema_event(GH_OST);
}

#[test]
fn a_pt_online_schema_change_migration_is_one_schema_event() {
    is_one_schema_event(PERCONA);
}

#[test]
fn a_first_run_in_the_middle_of_a_migration_skips_the_work_table_and_follows_the_cut_over() {
    on(FLAVOURS, |kind| {
        let db = shop(kind, 1);
        db.sql("CREATE TABLE _items_gho AS SELECT id, note FROM items; ALTER TABLE _items_gho ADD PRIMARY KEY (id)");
        let pipeline = caught_up(&db);
        assert_eq!(pipeline.rows(), [json!(["read", "items", {"id": 1, "n": 0, "note": "item 1"}])]);
        let events = events_from(&db, &pipeline, "RENAME TABLE items TO _items_del, _items_gho TO items");
        assert_eq!(outline(&events), [json!(["schema", "items", ["id", "note"], null, null])]);
    });
}

#[test]
fn a_table_that_is_only_named_like_a_work_table_is_captured() {
    on(FLAVOURS, |kind| {
        let db = shop(kind, 1);
        db.sql("CREATE TABLE _prices_old (id int PRIMARY KEY); INSERT INTO _prices_old VALUES (1)");
        let pipeline = caught_up(&db);
        events_from(&db, &pipeline, "CREATE TABLE _stock_new LIKE _prices_old; INSERT INTO _stock_new VALUES (2)");
        pipeline.assert_replays(&db);
    });
}

#[test]
fn a_cut_over_in_two_statements_is_one_schema_event_and_warns_of_new_values() {
    on(FLAVOURS_AND_OLDEST, |kind| {
        for (copy, [first, second]) in IN_TWO_STEPS {
            println!("{first}");
            let db = shop(kind, 1);
            let pipeline = caught_up(&db);
            let earlier = pipeline.events().len();
            fill_copy(&db, copy, "ADD extra int DEFAULT 5");
            db.sql(&format!("{first}; {second}; INSERT INTO items VALUES (2, 0, 'new', 6)"));
            pipeline.catch_up().logs(&[".items: the column `extra` was added with a value"]);
            assert_eq!(
                outline(&pipeline.events()[earlier..]),
                [
                    json!(["schema", "items", ["id", "n", "note", "extra"], null, null]),
                    json!(["insert", "items", {"id": 2, "n": 0, "note": "new", "extra": 6}]),
                ]
            );
        }
    });
}

#[test]
fn a_pipeline_that_is_restarted_between_the_two_statements_still_follows_the_cut_over() {
    for (copy, [first, second]) in IN_TWO_STEPS {
        println!("{first}");
        let db = shop(MYSQL, 1);
        db.sql("CREATE TABLE marks (id int PRIMARY KEY)");
        let pipeline = caught_up(&db);
        fill_copy(&db, copy, "ADD extra int DEFAULT 5");
        let mut run = pipeline.start_streaming();
        db.sql(&format!("{first}; INSERT INTO marks VALUES (1)"));
        run.wait_until("it is past the first", |_| pipeline.ids("insert") == [1]);
        run.stop();
        let earlier = pipeline.events().len();
        db.sql(second);
        let outcome = pipeline.catch_up();
        assert_eq!(
            outline(&pipeline.events()[earlier..]),
            [json!(["schema", "items", ["id", "n", "note", "extra"], null, null])]
        );
        outcome.logs(&[".items: ", "snapshot start"]);
    }
}

#[test]
fn a_table_that_is_dropped_beside_a_leftover_copy_is_dropped() {
    let db = shop(MYSQL, 1);
    let pipeline = caught_up(&db);
    fill_copy(&db, "_items_new", "ADD extra int");
    let events = events_from(&db, &pipeline, "DROP TABLE items; INSERT INTO _items_new (id) VALUES (2)");
    assert_eq!(outline(&events), [json!(["drop", "items", null])]);
}

#[test]
fn a_table_that_is_written_to_while_it_has_stepped_aside_comes_back_with_those_rows() {
    let db = shop(MYSQL, 1);
    let pipeline = caught_up(&db);
    let statements = "CREATE TABLE _items_new LIKE items; RENAME TABLE items TO _items_old;
         INSERT INTO _items_old VALUES (2, 0, 'x'); RENAME TABLE _items_old TO items; DROP TABLE _items_new";
    events_from(&db, &pipeline, statements);
    pipeline.assert_replays(&db);
}

#[test]
fn an_earlier_migrations_old_table_that_is_put_back_brings_its_own_rows() {
    let db = shop(MYSQL, 1);
    let pipeline = caught_up(&db);
    fill_copy(&db, "_items_gho", "ADD extra int");
    let statements = "RENAME TABLE items TO _items_del, _items_gho TO items; INSERT INTO items (id) VALUES (2);
         RENAME TABLE items TO _items_gho; RENAME TABLE _items_del TO items; DROP TABLE _items_gho";
    events_from(&db, &pipeline, statements);
    pipeline.assert_replays(&db);
}

#[test]
fn a_leftover_old_table_is_not_captured_after_its_table_has_gone() {
    for (statement, expected) in [
        ("DROP TABLE items", json!(["drop", "items", null])),
        ("RENAME TABLE items TO goods", json!(["schema", "goods", ["id", "n", "note", "extra"], "items", null])),
    ] {
        let db = shop(MYSQL, 1);
        let pipeline = caught_up(&db);
        fill_copy(&db, "_items_gho", "ADD extra int");
        events_from(&db, &pipeline, "RENAME TABLE items TO _items_del, _items_gho TO items");
        assert_eq!(outline(&events_from(&db, &pipeline, statement)), [expected]);
        assert_eq!(outline(&events_from(&db, &pipeline, "UPDATE _items_del SET n = 1")), [""; 0]);
    }
}

#[test]
fn the_names_that_gh_ost_shortens_for_a_long_table_are_work_tables() {
    let (db, table) = (shop(MYSQL, 1), "a".repeat(62));
    let [copy, old] = ["gho", "del"].map(|ending| format!("_{}_{ending}", &table[..59]));
    db.sql(&format!("RENAME TABLE items TO {table}"));
    let statements = format!(
        "CREATE TABLE {copy} LIKE {table}; ALTER TABLE {copy} DROP note; INSERT INTO {copy} SELECT id, n FROM {table};
         RENAME TABLE {table} TO {old}, {copy} TO {table}"
    );
    let events = events_from(&db, &caught_up(&db), &statements);
    assert_eq!(outline(&events), [json!(["schema", table, ["id", "n"], null, null])]);
}

#[test]
fn a_cut_over_to_a_copy_that_the_account_could_not_see_is_a_drop_and_a_snapshot() {
    on(FLAVOURS_AND_OLDEST, |kind| {
        let db = shop(kind, 1);
        let name = user(&db, "REPLICATION SLAVE, REPLICATION CLIENT");
        db.sql(&format!("GRANT SELECT ON items TO {name}"));
        fill_copy(&db, "_items_gho", "ADD extra int DEFAULT 5");
        let mut pipeline = Pipeline::new(&db);
        pipeline.url(&db.url_as(&format!("{name}:secret"))).catch_up();
        let statements = "RENAME TABLE items TO _items_del, _items_gho TO items; DROP TABLE _items_del";
        assert_eq!(
            outline(&events_from(&db, &pipeline, statements)),
            [json!(["drop", "items", null]), json!(["read", "items", {"id": 1, "n": 0, "note": "item 1", "extra": 5}])]
        );
    });
}

#[test]
fn a_copy_with_a_new_unique_index_is_warned_of() {
    let db = shop(MYSQL, 2);
    let pipeline = caught_up(&db);
    let migrate = |change| {
        fill_copy(&db, "_items_gho", change);
        db.sql("RENAME TABLE items TO _items_del, _items_gho TO items; DROP TABLE _items_del");
        pipeline.catch_up()
    };
    migrate("ADD UNIQUE (n, id), ADD INDEX (n), MODIFY n bigint").never_shows(&["snapshot start"]);
    migrate("ADD UNIQUE (n)").logs(&[".items: its copy has a new unique index", "snapshot start"]);
}
