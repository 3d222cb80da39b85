//! The generated bindings. Both worlds share one copy of the imports.

wit_bindgen::generate!({ path: "wit", world: "imports" });

pub mod transform {
    wit_bindgen::generate!({
        path: "wit",
        world: "transform",
        pub_export_macro: true,
        export_macro_name: "export_transform_world",
        with: {
            "tailrace:plugin/data@1.0.0": crate::bindings::tailrace::plugin::data,
            "tailrace:plugin/host@1.0.0": crate::bindings::tailrace::plugin::host,
            "tailrace:plugin/transform-host@1.0.0": crate::bindings::tailrace::plugin::transform_host,
        },
    });
}

pub mod verifiable {
    wit_bindgen::generate!({
        path: "wit",
        world: "verifiable",
        pub_export_macro: true,
        export_macro_name: "export_verifiable_world",
        with: {
            "tailrace:plugin/data@1.0.0": crate::bindings::tailrace::plugin::data,
            "tailrace:plugin/host@1.0.0": crate::bindings::tailrace::plugin::host,
            "tailrace:plugin/sink-host@1.0.0": crate::bindings::tailrace::plugin::sink_host,
        },
    });
}

pub mod aws {
    wit_bindgen::generate!({ path: "wit", world: "tailrace:aws/imports" });
}

pub mod kafka {
    wit_bindgen::generate!({ path: "wit", world: "tailrace:kafka/imports" });
}

pub mod mysql {
    wit_bindgen::generate!({ path: "wit", world: "tailrace:mysql/imports" });
}

pub mod sink {
    wit_bindgen::generate!({
        path: "wit",
        world: "sink",
        pub_export_macro: true,
        export_macro_name: "export_sink_world",
        with: {
            "tailrace:plugin/data@1.0.0": crate::bindings::tailrace::plugin::data,
            "tailrace:plugin/host@1.0.0": crate::bindings::tailrace::plugin::host,
            "tailrace:plugin/sink-host@1.0.0": crate::bindings::tailrace::plugin::sink_host,
        },
    });
}
