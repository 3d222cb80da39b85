//! The sandbox and the host's side of the WIT interface. This is the only module that names wasmtime.

mod batch;
mod bindings;
mod budget;
mod cache;
mod calls;
mod compile;
mod component;
mod edits;
mod encoded;
mod files;
mod float;
mod grants;
mod http;
mod indexed;
mod inspect;
mod instance;
mod key_values;
mod lent;
mod load;
mod net;
mod output;
mod packed;
mod panic;
mod projection;
mod read_back;
mod remote;
mod replacement;
mod report;
mod shape;
mod sink;
mod specimen;
mod transform;
mod trust;
mod value;

pub use calls::{
    Code, Fault, Flushed, Letterbox, Output, ReadBack, Sink, SinkOpening, SinkStart, Syncing, Transform,
    TransformStart, Trap, refusal,
};
pub use compile::Compiler;
pub use inspect::Inspection;
pub use key_values::KeyValues;
pub use load::Plugin;
pub use output::PLUGIN_LINES;
pub use report::Counters;
pub use specimen::{Candidate, Channel, Specimen, Surroundings};
