//! The generated bindings. Both worlds share one copy of the imports.

wasmtime::component::bindgen!({
    path: "../wit",
    world: "imports",
    imports: {
        "tailrace:plugin/data.[method]batch.reject": async | trappable,
        "tailrace:plugin/net": async | trappable,
        "tailrace:plugin/files": async | trappable,
        default: trappable,
    },
    with: {
        "tailrace:plugin/files.file": super::files::FileHandle,
        "tailrace:plugin/files.file-error": super::files::FileError,
        "tailrace:plugin/data.shape": super::shape::ShapeHandle,
        "tailrace:plugin/data.batch": super::batch::BatchHandle,
        "tailrace:plugin/data.encoded": super::encoded::EncodedHandle,
        "tailrace:plugin/host.failure": super::report::FailureHandle,
        "tailrace:plugin/net.net-error": super::net::NetError,
        "tailrace:plugin/net.connection": super::net::Connection,
        "tailrace:plugin/host.description": super::report::Description,
        "tailrace:plugin/transform-host.transform-setup": super::transform::TransformSetup,
        "tailrace:plugin/sink-host.sink-setup": super::sink::SinkSetup,
    },
});

pub use tailrace::plugin::{data, files, host, net, sink_host, state, transform_host};

pub mod transform {
    wasmtime::component::bindgen!({
        path: "../wit",
        world: "transform",
        imports: { default: trappable },
        exports: { default: async },
        with: { "tailrace:plugin": crate::plugin::bindings::tailrace::plugin },
    });
}

pub mod sink {
    wasmtime::component::bindgen!({
        path: "../wit",
        world: "sink",
        imports: { default: trappable },
        exports: { default: async },
        with: { "tailrace:plugin": crate::plugin::bindings::tailrace::plugin },
    });
}
