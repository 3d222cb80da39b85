//! The example configs run as they stand.

use super::kit::{POSTGRES, assert_copied, on_pairs, pick};
use crate::kit::use_example;
use crate::mysql::kit::MYSQL;
use crate::support::workload::{create_items, insert};

#[test]
fn each_example_keeps_a_copy() {
    on_pairs(&[[POSTGRES, POSTGRES], [MYSQL, POSTGRES], [POSTGRES, MYSQL]], |source, copy, pipeline| {
        let [from, to] = [source, copy].map(|db| pick(db, "postgres", "mysql"));
        use_example(pipeline, &format!("{from}-to-{to}"));
        create_items(source, 3);
        pipeline.env("DATABASE_URL", &source.url()).env("COPY_URL", &copy.url()).command(&["check"]).succeeds();
        pipeline.catch_up();
        insert(source, 4..=4);
        pipeline.catch_up();
        assert_copied(source, copy);
        pipeline.command(&["verify"]).succeeds();
    });
}
