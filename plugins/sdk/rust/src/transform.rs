use std::marker::PhantomData;

use crate::bindings::transform::exports::tailrace::plugin::transform_plugin::Guest;
use crate::instance::{self, Reply};
use crate::{Batch, Description, Plugin, Result, Shape, TransformSetup, config};

/// Changes rows on their way to the sinks.
pub trait Transform: Plugin {
    fn open(config: Self::Config, setup: &TransformSetup) -> Result<Self>;

    /// What a table becomes. Called before its first change, and at each change of its shape.
    fn map_shape(&mut self, input: Shape) -> Result<Vec<Shape>> {
        Ok(vec![input])
    }

    fn apply(&mut self, batch: &Batch) -> Result<()>;
}

/// Makes a type that implements [`Transform`] this component's plugin.
#[macro_export]
macro_rules! export_transform {
    ($plugin:ty) => {
        type ExportedTransform = $crate::TransformGuest<$plugin>;
        $crate::bindings::transform::export_transform_world!(
            ExportedTransform with_types_in $crate::bindings::transform
        );
    };
}

#[doc(hidden)]
pub struct TransformGuest<T>(PhantomData<T>);

impl<T: Transform> Guest for TransformGuest<T> {
    fn describe(about: &Description) -> Reply<()> {
        Ok(config::describe::<T>(about)?)
    }

    fn open(setup: &TransformSetup) -> Reply<()> {
        instance::keep(T::open(config::parse::<T>(&setup.config())?, setup)?);
        Ok(())
    }

    fn map_shape(input: Shape) -> Reply<Vec<Shape>> {
        instance::with(|plugin: &mut T| plugin.map_shape(input))
    }

    fn apply(batch: &Batch) -> Reply<()> {
        instance::with(|plugin: &mut T| plugin.apply(batch))
    }
}
