//! Write tailrace plugins in Rust.
//!
//! Most plugins take one change at a time, with its values by column name: see [`rows`]. For speed, [`Transform`] and
//! [`Sink`] take a whole [`Batch`], which stays in the host, and pay only for the columns that they ask for.

#[doc(hidden)]
pub mod bindings;
mod config;
mod failure;
#[cfg(feature = "http")]
pub mod http;
mod instance;
mod names;
mod packed;
mod read_back;
#[cfg(feature = "rows")]
pub mod rows;
mod server;
mod sink;
mod tables;
mod transform;
mod value;
mod writer;

pub use bindings::aws::tailrace::aws::credentials as aws;
pub use bindings::kafka::tailrace::kafka::client as kafka;
pub use bindings::mysql::tailrace::mysql::client as mysql;
pub use bindings::tailrace::plugin::data::{
    Batch, Column, ColumnId, Encoded, Image, Message, Op, Row, Shape, TableId, Value,
};
pub use bindings::tailrace::plugin::host::{Description, Level, count, log};
pub use bindings::tailrace::plugin::sink_host::{SinkSetup, captures};
pub use bindings::tailrace::plugin::transform_host::TransformSetup;
pub use bindings::tailrace::plugin::{files, net, state};
pub use config::{Format, Plugin};
pub use failure::{Failure, Result, did_you_mean};
pub use names::NameTemplate;
pub use packed::{Cell, Cells, Change, Changes};
pub use read_back::{ReadBack, ReadBackGuest};
pub use server::ServerUrl;
pub use sink::{Sink, SinkGuest};
pub use tables::Tables;
pub use transform::{Transform, TransformGuest};
pub use writer::{ImageWriter, RowWriter};

impl Encoded {
    /// The bytes in pieces of at most 1 MiB.
    pub fn pieces(&self) -> impl Iterator<Item = Vec<u8>> + '_ {
        const PIECE: u32 = 1 << 20;
        (0..self.size()).step_by(PIECE as usize).map(|offset| self.read(offset, PIECE))
    }
}
