//! Values, shapes and batches: plain data, with no I/O.

mod address;
mod batch;
pub mod json;
mod origin;
mod parts;
mod position;
mod rekey;
mod relay;
mod shape;
mod stored;
mod target;

pub use address::{Audience, Errand, Stage};
pub use batch::{Batch, Cell, Event, EventId, Image, Op, Place, Reshape, Transaction};
pub use origin::Origin;
pub use position::{Lsn, Position};
pub use relay::{Bookmark, Progress, Relay, Stamp, partition_name};
pub use shape::{Column, ColumnId, Kind, Shape, TableId};
pub use stored::StoredRow;
pub use target::Target;
