//! A sink that is stuck, or that refuses a change.

use std::fs;

use serde_json::Value;

use super::page::recipe;
use super::{
    MISSED, MYSQL, POSTGRES, REPLACED, assert_whole, deliver, delivered, file_and_probe, file_sink, in_probe, outline,
    since_snapshot,
};
use crate::kit::empty_database;
use crate::support::endpoint::{Endpoint, Reply};
use crate::support::{Pipeline, Run, Server, Tables, parse_lines};

const CHANGES: [&str; 3] = ["delete 1", "update 2", "insert 3"];

#[track_caller]
fn await_retries(pipeline: &Pipeline, run: &mut Run) {
    let is_retried = |sink: &Value| !sink["error"].is_null();
    run.wait_until("a sink is stuck", |_| pipeline.status()["sinks"].as_array().unwrap().iter().any(is_retried));
}

/// Adds the probe as a second sink, and runs the pipeline until that is stuck at [`MISSED`].
fn get_stuck(db: &Server, pipeline: &mut Pipeline) -> Run {
    pipeline.sinks(&file_and_probe()).write("box/stall", "");
    let mut run = pipeline.start_streaming();
    db.sql(MISSED);
    await_retries(pipeline, &mut run);
    run
}

#[test]
fn a_stuck_sink_shows_in_the_status_and_goes_on_once_it_is_mended() {
    let recipe = recipe("Mend the destination");
    let (db, mut pipeline) = delivered(POSTGRES, &[]);
    let mut run = get_stuck(&db, &mut pipeline);
    recipe.assert_quotes("retrying", &recipe.follow(&mut pipeline, &[]).prints(&["the destination is busy"]).stdout);

    fs::remove_file(pipeline.path("box/stall")).unwrap();
    run.wait_until("the sink has the changes", |_| in_probe(&pipeline) == CHANGES);
    run.stop();
    assert_whole(&db, &pipeline);
}

#[test]
fn the_other_sinks_go_on_without_a_stuck_one_which_is_filled_later() {
    for db in [POSTGRES, MYSQL].map(empty_database) {
        let mut pipeline = deliver(&db);
        get_stuck(&db, &mut pipeline).kill();
        recipe("Go on without the sink").follow(pipeline.sinks(&file_sink()), &[]);
        assert_eq!(since_snapshot(&pipeline), CHANGES);

        fs::remove_file(pipeline.path("box/stall")).unwrap();
        recipe("One sink only").follow(pipeline.sinks(&file_and_probe()), &[("SINK", "copy")]);
        pipeline.catch_up();
        assert_eq!(in_probe(&pipeline), REPLACED);
        assert_eq!(since_snapshot(&pipeline), CHANGES);
        assert_whole(&db, &pipeline);
    }
}

#[test]
fn a_mended_destination_gets_the_change_that_it_refused() {
    let recipe = recipe("Mend the plugin");
    let ((db, mut pipeline), endpoint) = (delivered(POSTGRES, &[]), Endpoint::start());
    db.sql(MISSED);
    endpoint.always(Reply::Status(400));
    recipe.assert_symptom(pipeline.sinks(&endpoint.sink()), 1, "answered 400");

    endpoint.always(Reply::Status(200));
    recipe.follow(&mut pipeline, &[]);
    assert_eq!(outline(&parse_lines(&endpoint.accepted())), CHANGES);
}

#[test]
fn skipping_the_backlog_frees_a_running_pipeline_whose_sink_is_stuck_at_one_change() {
    for db in [POSTGRES, MYSQL].map(empty_database) {
        let (mut pipeline, endpoint) = (deliver(&db), Endpoint::start());
        // That change is not tried again within the test, and all others are taken.
        endpoint.first(&[Reply::Headed(503, "Retry-After: 3600")]);
        let mut run = pipeline.sinks(&endpoint.sink()).start_streaming();
        db.sql("UPDATE items SET note = 'poison' WHERE id = 2");
        await_retries(&pipeline, &mut run);

        db.sql(&format!("{MISSED}; UPDATE items SET note = 'corrected' WHERE id = 2"));
        recipe("Skip the backlog").follow(&mut pipeline, &[]);
        run.wait_until("the snapshot ends", |_| pipeline.status()["snapshot"].is_null());
        run.stop();
        let lines = endpoint.accepted();
        assert_eq!(outline(&parse_lines(&lines)), REPLACED);
        Tables::replay_in(db.schema(), &lines).assert_same_as(&db.tables(), "the endpoint");
    }
}
