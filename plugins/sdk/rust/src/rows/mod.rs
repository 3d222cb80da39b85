//! Plugins that take one change at a time, with its values by column name.
//!
//! The plugin's type is also its config: serde reads it, and its JSON Schema is derived. Give `#[serde(skip)]` to the
//! fields that are not config.
//!
//! ```no_run
//! use tailrace_sdk::rows::*;
//!
//! #[derive(Deserialize, JsonSchema)]
//! struct NoDeletes;
//!
//! impl RowTransform for NoDeletes {
//!     fn row(&mut self, change: Change) -> Result<Vec<Change>> {
//!         Ok(if change.op == Op::Delete { vec![] } else { vec![change] })
//!     }
//! }
//!
//! export_row_transform!(NoDeletes);
//! ```

mod change;
mod convert;
mod form;
mod loan;
mod mapping;
mod outcome;
mod row;
mod secret;
mod services;
mod sink;
pub mod state;
mod table;
mod transform;
mod values;

pub use change::Change;
pub use row::Row;
pub use schemars::JsonSchema;
pub use secret::Secret;
pub use serde::{Deserialize, Serialize};
pub use services::{now, random, random_bytes, sleep};
pub use sink::RowSink;
pub use transform::RowTransform;

pub use crate::http::{self, Url};
pub use crate::{
    Column, Description, Failure, Format, Level, Op, Result, Shape, SinkSetup, TransformSetup, Value, count,
    export_row_sink, export_row_transform, log,
};

/// What the export macros need.
#[doc(hidden)]
pub mod exported {
    pub use super::sink::RowsIn;
    pub use super::transform::RowsThrough;

    /// The author's crate, which only a macro can ask cargo about.
    pub trait Package: 'static {
        const NAME: &'static str;
        const VERSION: &'static str;
    }

    #[macro_export]
    #[doc(hidden)]
    macro_rules! this_package {
        () => {
            struct ThisPackage;

            impl $crate::rows::exported::Package for ThisPackage {
                const NAME: &'static str = env!("CARGO_PKG_NAME");
                const VERSION: &'static str = env!("CARGO_PKG_VERSION");
            }
        };
    }
}

/// Says where in the author's code an error was passed on.
fn located(failure: Failure) -> Failure {
    match failure {
        Failure::Unexpected { message, at } => Failure::Reject(format!("{message}\n    at {at}")),
        other => other,
    }
}

/// Rejects the row on which a call has failed, or returns the failure if it concerns the whole batch.
fn reject(batch: &crate::Batch, row: u32, failure: Failure) -> Result<()> {
    match located(failure) {
        Failure::Reject(reason) => {
            batch.reject(row, &reason);
            Ok(())
        }
        other => Err(other),
    }
}
