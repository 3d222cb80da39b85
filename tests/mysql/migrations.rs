//! gh-ost and pt-online-schema-change alter a copy and swap it in. These tests send the statements that they send.

use serde_json::json;

use super::kit::{FLAVOURS, FLAVOURS_AND_OLDEST, caught_up, events_from, on, outline, shop};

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
