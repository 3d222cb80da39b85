//! The one opened plugin of this component instance.

use std::any::Any;
use std::cell::RefCell;

use crate::bindings::tailrace::plugin::host;
use crate::{Failure, Result};

/// The result of an exported call.
pub(crate) type Reply<T> = std::result::Result<T, host::Failure>;

thread_local! {
    static OPENED: RefCell<Option<Box<dyn Any>>> = const { RefCell::new(None) };
}

pub(crate) fn keep<P: 'static>(plugin: P) {
    OPENED.set(Some(Box::new(plugin)));
}

pub(crate) fn take<P: 'static>() -> Option<P> {
    OPENED.take()?.downcast().ok().map(|plugin| *plugin)
}

pub(crate) fn with<P: 'static, T>(call: impl FnOnce(&mut P) -> Result<T>) -> Reply<T> {
    let result = OPENED.with_borrow_mut(|opened| match opened.as_mut().and_then(|plugin| plugin.downcast_mut()) {
        Some(plugin) => call(plugin),
        None => Err(Failure::Fatal("the plugin was called before it was opened".into())),
    });
    Ok(result?)
}
