//! The sandbox and the host's side of the WIT interface. This is the only module that names wasmtime.

mod batch;
mod bindings;
mod compile;
mod edits;
mod grants;
mod http;
mod instance;
mod load;
mod output;
mod report;
mod shape;
mod sink;
mod transform;
mod value;

pub use compile::Compiler;
pub use load::Plugin;
pub use report::{Counters, Fault};
pub use sink::{SinkInstance, SinkOpening};
pub use transform::TransformInstance;
