use std::marker::PhantomData;

use crate::bindings::verifiable::exports::tailrace::plugin::read_back::Guest;
use crate::instance::{self, Reply};
use crate::{ColumnId, Plugin, Result, Shape, SinkSetup, Value, config};

/// Reads what a sink's destination holds, for `tailrace verify`. It must change nothing there.
pub trait ReadBack: Sized + 'static {
    type Sink: Plugin;

    fn connect(config: <Self::Sink as Plugin>::Config, setup: &SinkSetup) -> Result<Self>;

    /// Chooses the table to read, and gives those of its columns that the destination has.
    fn choose(&mut self, table: Shape) -> Result<Vec<ColumnId>>;

    /// Some more rows, each with a value for every column of the table. None at the end.
    fn next_rows(&mut self) -> Result<Vec<Vec<Value>>>;

    /// Starts over with only the rows that have these keys.
    fn seek(&mut self, keys: Vec<Vec<Value>>) -> Result<()>;
}

/// Adds a type that implements [`ReadBack`] to a sink's component.
#[macro_export]
macro_rules! export_read_back {
    ($reader:ty) => {
        type ExportedReadBack = $crate::ReadBackGuest<$reader>;
        $crate::bindings::verifiable::export_verifiable_world!(
            ExportedReadBack with_types_in $crate::bindings::verifiable
        );
    };
}

#[doc(hidden)]
pub struct ReadBackGuest<R>(PhantomData<R>);

impl<R: ReadBack> Guest for ReadBackGuest<R> {
    fn connect(setup: &SinkSetup) -> Reply<()> {
        instance::keep(R::connect(config::parse::<R::Sink>(&setup.config())?, setup)?);
        Ok(())
    }

    fn choose(table: Shape) -> Reply<Vec<ColumnId>> {
        instance::with(|reader: &mut R| reader.choose(table))
    }

    fn next_rows() -> Reply<Vec<Vec<Value>>> {
        instance::with(R::next_rows)
    }

    fn seek(keys: Vec<Vec<Value>>) -> Reply<()> {
        instance::with(|reader: &mut R| reader.seek(keys))
    }
}
