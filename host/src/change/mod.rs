//! Values, shapes and batches: plain data, with no I/O.

mod batch;
pub mod json;
mod position;
mod shape;
mod target;

pub use batch::{Audience, Batch, Cell, Event, EventId, Image, Op, Place, Reshape, Transaction};
pub use position::{Lsn, Position};
pub use shape::{Column, ColumnId, Kind, Shape, TableId};
pub use target::Target;
