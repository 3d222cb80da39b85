//! CEL expressions over rows, for the `filter` and `compute` transforms.
//!
//! An [`Expression`] is checked without any table. A [`Scope`] binds expressions to the columns of the tables that it
//! is told of, and gives a batch's [`Rows`] to evaluate them on.

mod expression;
mod functions;
mod history;
mod inputs;
mod reason;
mod rows;
mod scope;
mod syntax;
mod view;

pub use cel::Value as Answer;
pub use expression::Expression;
pub use rows::{Outcome, Rows};
pub use scope::{Scope, Table};

/// The remedy for a value that the log left out.
pub const WHOLE_ROWS: &str =
    "set `source.reselect = true`, or have the source log whole rows (REPLICA IDENTITY FULL, binlog_row_image=FULL)";
