//! What tests in several folders share. Unlike `support`, it is no part of the benchmark or the soak.

use std::fs;

use crate::support::{Pipeline, checkout};

/// Makes one of the configs in `examples` the pipeline's own, until a setter next writes that.
pub fn use_example(pipeline: &Pipeline, name: &str) {
    fs::copy(checkout(&format!("examples/{name}.toml")), pipeline.path("tailrace.toml")).unwrap();
}
