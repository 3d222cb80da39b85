//! `tailrace verify`, between databases of one kind and of two.

mod types;

use serde_json::json;

use crate::copies::kit::{ALL_PAIRS, CROSSED, POSTGRES, SAME_KIND, assert_copied, create_keyless, on_pairs, pick};
use crate::copies::kit::{query, sink};
use crate::support::workload::{Workload, create_items, insert, shop};
use crate::support::{Outcome, Pipeline, Server, parse_lines};

const STOPPED: &str = "the pipeline is stopped, so a difference may be a change that it has yet to deliver";

/// The lines after the sink's name, without the source's schema.
#[track_caller]
fn report(outcome: &Outcome, source: &Server) -> Vec<String> {
    let text = outcome.stdout.replace(&format!("{}.", source.schema()), "");
    let mut lines = text.lines().map(String::from);
    assert_eq!(lines.next().as_deref(), Some("sink `copy`"));
    lines.collect()
}

#[track_caller]
fn verify(pipeline: &Pipeline, source: &Server, code: i32) -> Vec<String> {
    report(&pipeline.command(&["verify"]).exits(code), source)
}

#[test]
fn changed_missing_and_extra_keys_are_printed_and_a_repair_sends_only_those_to_that_sink() {
    on_pairs(&ALL_PAIRS, |source, copy, pipeline| {
        create_items(source, 50);
        source.sql(
            "CREATE TABLE pairs (day date, word varchar(9), n int, PRIMARY KEY (day, word));
             INSERT INTO pairs VALUES ('2026-01-02', 'it''s', 1), ('2026-01-02', 'é', 2)",
        );
        let file = "[[sink]]\nplugin = 'file'\nconfig.path = 'out/changes.jsonl'";
        pipeline.sinks(&sink(copy, file)).source("snapshot", "{ chunk-rows = 20 }").catch_up();
        let run = pipeline.start_streaming();
        copy.sql(
            "UPDATE items SET n = 9 WHERE id = 21; DELETE FROM items WHERE id = 40; INSERT INTO items (id) VALUES (77);
             UPDATE pairs SET day = '2026-01-03' WHERE n = 1",
        );
        assert_eq!(
            report(&pipeline.command(&["verify"]).fails(1, &["the copy differs", "--repair"]), source),
            [
                r#"items {"id":21} different"#,
                r#"items {"id":40} missing"#,
                r#"items {"id":77} extra"#,
                "items: 50 at the source, 3 differing",
                r#"pairs {"day":"2026-01-02","word":"it's"} missing"#,
                r#"pairs {"day":"2026-01-03","word":"it's"} extra"#,
                "pairs: 2 at the source, 2 differing",
                "tables: 0 equal, 2 different, 0 not compared",
            ]
        );

        // A row that is written again loses its mark.
        copy.sql("ALTER TABLE items ADD mark int; UPDATE items SET mark = 1");
        let watch = pick(
            copy,
            "CREATE FUNCTION unmark() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.mark = NULL; RETURN NEW; END';
             CREATE TRIGGER unmark BEFORE UPDATE ON items FOR EACH ROW EXECUTE FUNCTION unmark();
             ALTER TABLE items ENABLE ALWAYS TRIGGER unmark",
            "CREATE TRIGGER unmark BEFORE UPDATE ON items FOR EACH ROW SET NEW.mark = NULL",
        );
        copy.sql(watch);
        let rows = pipeline.rows();
        pipeline.command(&["verify", "--repair"]).succeeds().prints(&["a repair of 3 keys", "a repair of 2 keys"]);
        let contents = |db: &Server| query(db, "SELECT id, n, note FROM items; SELECT word, day, n FROM pairs");
        // This waits for the repair.
        assert_eq!(verify(pipeline, source, 0).last().unwrap(), "tables: 2 equal, 0 different, 0 not compared");
        assert_eq!(contents(copy), contents(source));
        run.stop();
        assert_eq!(query(copy, "SELECT id FROM items WHERE mark IS NULL"), ["21", "40"]);
        assert_eq!(pipeline.rows(), rows);
    });
}

#[test]
fn changes_in_flight_raise_no_alarm_and_hide_no_difference() {
    const ROWS: i64 = 300;
    on_pairs(&CROSSED, |source, copy, pipeline| {
        let workloads = [Workload::Keyed, Workload::Keyless];
        workloads.iter().for_each(|workload| workload.create(source, ROWS));
        // Left to itself, this sink would stay behind.
        pipeline.sinks(&sink(copy, "flush.interval = '1h'")).catch_up();
        copy.sql("INSERT INTO items (id) VALUES (1000)");
        let run = pipeline.start_streaming();
        let churns = workloads.map(|workload| workload.churn(source, ROWS, 1));
        insert(source, 2000..=2000);

        let tables = parse_lines(&pipeline.command(&["verify", "--json"]).exits(1).stdout);
        let found: Vec<_> = tables.iter().map(|table| json!([table["result"], table["differences"]])).collect();
        let extra = json!({"key": {"id": 1000}, "fault": "extra", "rows": 1});
        assert_eq!(found, [json!(["different", [extra]]), json!(["equal", []])]);

        pipeline.command(&["verify", "*.items", "--repair"]).succeeds().prints(&["a repair of 1 key of"]);
        drop(churns);
        run.stop();
        pipeline.catch_up();
        assert_copied(source, copy);
    });
}

#[test]
fn the_source_is_seen_through_the_transforms_and_the_columns_that_they_set_are_named() {
    on_pairs(&CROSSED, |source, copy, pipeline| {
        create_items(source, 6);
        let transforms = "
            [[transform]]
            plugin = 'filter'
            config.where = 'row.id <= 4'
            [[transform]]
            plugin = 'mask'
            config.columns = ['*.items.note']
            [[transform]]
            plugin = 'columns'
            config.rename = { n = 'amount' }";
        pipeline.transforms(transforms).catch_up();
        let masked = "items: not compared, since a transform sets them: note";
        copy.sql("UPDATE items SET note = 'unseen' WHERE id = 1");
        assert_eq!(
            verify(pipeline, source, 0),
            ["items: 4 at the source, 0 differing", masked, "tables: 1 equal, 0 different, 0 not compared"]
        );

        copy.sql("UPDATE items SET amount = 9 WHERE id = 2; INSERT INTO items VALUES (5, 0, '***')");
        assert_eq!(
            report(&pipeline.command(&["verify", "--repair"]).succeeds(), source),
            [
                r#"items {"id":2} different"#,
                r#"items {"id":5} extra"#,
                "items: 4 at the source, 2 differing",
                masked,
                "requested a repair of 2 keys of items for the sink `copy`; it begins in the next run",
                "tables: 0 equal, 1 different, 0 not compared",
                STOPPED,
            ]
        );
        pipeline.catch_up();
        assert_eq!(query(copy, "SELECT id, amount, note FROM items"), ["1|0|unseen", "2|0|***", "3|0|***", "4|0|***"]);
    });
}

#[test]
fn a_table_that_has_no_key_or_is_gone_from_the_copy_is_repaired_whole() {
    on_pairs(&SAME_KIND, |source, copy, pipeline| {
        create_keyless(source, "entries");
        source.sql("INSERT INTO entries VALUES (1), (1), (1), (2), (2), (NULL)");
        create_items(source, 2);
        pipeline.catch_up();
        copy.sql("DELETE FROM entries WHERE n = 1; INSERT INTO entries VALUES (1), (NULL); DROP TABLE items");
        let requested = |table: &str| {
            format!("requested a snapshot with --replace of {table} for the sink `copy`; it begins in the next run")
        };
        assert_eq!(
            report(&pipeline.command(&["verify", "--repair"]).succeeds(), source),
            [
                r#"entries {"n":1} missing (2 rows)"#,
                r#"entries {"n":null} extra"#,
                "entries: 6 at the source, 2 differing",
                "entries: it is read again whole, since it has no key",
                requested("entries").as_str(),
                "items: the destination lacks the table",
                "items: 2 at the source, 0 differing",
                "items: it is read again whole, since the destination lacks it, or a column of it",
                requested("items").as_str(),
                "tables: 0 equal, 2 different, 0 not compared",
                STOPPED,
            ]
        );
        assert_eq!(
            report(&pipeline.command(&["verify"]).fails(1, &["some tables were not compared"]), source),
            [
                "entries: not compared: a snapshot or a repair of entries is under way",
                "items: not compared: a snapshot or a repair of items is under way",
                "tables: 0 equal, 0 different, 2 not compared",
            ]
        );
        pipeline.catch_up();
        assert_copied(source, copy);
    });
}

#[test]
fn json_gives_one_object_a_table_and_nothing_else() {
    on_pairs(&[[POSTGRES, POSTGRES]], |source, copy, pipeline| {
        create_items(source, 2);
        source.sql("CREATE TABLE notes (id int PRIMARY KEY)");
        pipeline.catch_up();
        copy.sql("UPDATE items SET n = 9 WHERE id = 2; ALTER TABLE items DROP note");
        pipeline.command(&["snapshot", "start", "public.notes"]).succeeds();

        let outcome = pipeline.command(&["verify", "--json", "--repair"]).succeeds().logs(&["requested", STOPPED]);
        let items = json!({
            "sink": "copy", "table": "public.items", "result": "different", "rows": 2,
            "differences": [{"key": {"id": 2}, "fault": "different", "rows": 1}], "unlisted": 0, "unchecked": 0,
            "lacks_table": false, "lacks_columns": ["note"], "transformed": [],
        });
        let reason = "a snapshot or a repair of public.notes is under way";
        let notes = json!({"sink": "copy", "table": "public.notes", "result": "skipped", "reason": reason});
        assert_eq!(parse_lines(&outcome.stdout), [items, notes]);
        pipeline.catch_up();
        assert_copied(source, copy);
    });
}

#[test]
fn a_table_has_the_rows_of_its_partitions_but_not_of_its_heirs_and_an_outbox_fails_only_alone() {
    on_pairs(&[[POSTGRES, POSTGRES]], |source, copy, pipeline| {
        let tables = "CREATE TABLE base (id int PRIMARY KEY); CREATE TABLE heir (PRIMARY KEY (id)) INHERITS (base);
             CREATE TABLE split (id int PRIMARY KEY) PARTITION BY RANGE (id);
             CREATE TABLE part PARTITION OF split DEFAULT";
        copy.sql(tables);
        source.sql(&format!(
            "{tables}; CREATE TABLE mail (id int PRIMARY KEY);
             INSERT INTO base VALUES (1); INSERT INTO heir VALUES (2); INSERT INTO split VALUES (3)"
        ));
        let outbox = "config = { tables = ['public.mail'], to = 'public.sent', key = ['id'] }";
        pipeline.transforms(&format!("[[transform]]\nplugin = 'outbox'\n{outbox}")).catch_up();
        assert_eq!(verify(pipeline, source, 0).last().unwrap(), "tables: 3 equal, 0 different, 1 not compared");
        pipeline.command(&["verify", "public.mail"]).fails(1, &["some tables were not compared"]);
    });
}

#[test]
fn what_cannot_be_verified_is_exit_2() {
    let (source, copy) = (shop(1), Server::start());
    let mut pipeline = Pipeline::new(&source);
    pipeline.command(&["verify"]).fails(2, &["no sink can be read back", "`postgres` and `mysql`"]);
    pipeline.sinks(&sink(&copy, "[[sink]]\nplugin = 'file'\nconfig.path = 'out/changes.jsonl'"));
    pipeline.command(&["verify"]).fails(2, &["has not run yet"]);
    pipeline.catch_up();
    pipeline.command(&["verify", "--sink", "file"]).fails(2, &["the sink `file` can't be read back"]);
    pipeline.command(&["verify", "--sink", "cpy"]).fails(2, &["there is no sink `cpy`", "copy"]);
    pipeline.command(&["verify", "public.itms"]).fails(2, &["`public.itms` is not a table", "public.items"]);
}
