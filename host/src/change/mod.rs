//! Values, shapes and batches: plain data, with no I/O.

mod address;
mod batch;
mod id;
pub mod json;
mod origin;
mod parts;
mod position;
mod rekey;
mod relay;
mod run;
mod shape;
mod stored;
mod target;

pub use address::{Audience, Errand, Stage};
pub use batch::{Batch, Cell, Event, Image, Op, Place, Reshape, Transaction};
pub use id::EventId;
pub use origin::Origin;
pub use position::{Lsn, Position};
pub use relay::{Bookmark, Progress, Relay, Stamp, partition_name};
pub use run::{Pen, Phrase, Run, is_ascii, marked};
pub use shape::{Column, ColumnId, Kind, Shape, ShapeIndex, TableId};
pub use stored::StoredRow;
pub use target::Target;
