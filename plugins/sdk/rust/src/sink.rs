use std::marker::PhantomData;

use crate::bindings::sink::exports::tailrace::plugin::sink_plugin::Guest;
use crate::instance::{self, Reply};
use crate::{Batch, Description, Plugin, Result, Shape, SinkSetup, config};

/// Delivers changes to a destination.
pub trait Sink: Plugin {
    fn open(config: Self::Config, setup: &SinkSetup) -> Result<Self>;

    /// Called before a table's first change, and at each change of its shape.
    fn learn(&mut self, _table: Shape) -> Result<()> {
        Ok(())
    }

    /// Takes a batch, which need not be durable until the flush.
    fn write(&mut self, batch: Batch) -> Result<()>;

    /// Makes all that was written durable, and returns the state that the next `open` is given.
    fn flush(&mut self, watermark: &[u8]) -> Result<Vec<u8>>;

    fn close(self) {}
}

/// Makes a type that implements [`Sink`] this component's plugin.
#[macro_export]
macro_rules! export_sink {
    ($plugin:ty) => {
        type ExportedSink = $crate::SinkGuest<$plugin>;
        $crate::bindings::sink::export_sink_world!(ExportedSink with_types_in $crate::bindings::sink);
    };
}

#[doc(hidden)]
pub struct SinkGuest<S>(PhantomData<S>);

impl<S: Sink> Guest for SinkGuest<S> {
    fn describe(about: &Description) -> Reply<()> {
        Ok(config::describe::<S>(about)?)
    }

    fn open(setup: &SinkSetup) -> Reply<()> {
        instance::keep(S::open(config::parse::<S>(&setup.config())?, setup)?);
        Ok(())
    }

    fn learn(table: Shape) -> Reply<()> {
        instance::with(|plugin: &mut S| plugin.learn(table))
    }

    fn write(batch: Batch) -> Reply<()> {
        instance::with(|plugin: &mut S| plugin.write(batch))
    }

    fn flush(watermark: Vec<u8>) -> Reply<Vec<u8>> {
        instance::with(|plugin: &mut S| plugin.flush(&watermark))
    }

    fn close() {
        if let Some(plugin) = instance::take::<S>() {
            plugin.close();
        }
    }
}
