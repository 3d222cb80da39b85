//! Stands for a stranger's plugin that is never rebuilt. It has no SDK, since that follows `wit/`.

wit_bindgen::generate!({
    path: "../../frozen/wit-1.0.0",
    inline: "
        package probe:frozen;
        world both {
            include tailrace:plugin/transform@1.0.0;
            include tailrace:plugin/sink@1.0.0;
        }
    ",
    generate_all,
});

use exports::tailrace::plugin::{sink_plugin, transform_plugin};
use tailrace::plugin::data::{Batch, Shape, Value};
use tailrace::plugin::host::{self, Description, Failure, Level};
use tailrace::plugin::sink_host::SinkSetup;
use tailrace::plugin::transform_host::TransformSetup;

struct Frozen;

/// Puts all text in upper case.
impl transform_plugin::Guest for Frozen {
    fn describe(about: &Description) -> Result<(), Failure> {
        about.set_name("frozen", "1.0.0");
        Ok(())
    }

    fn open(_: &TransformSetup) -> Result<(), Failure> {
        Ok(())
    }

    fn map_shape(input: Shape) -> Result<Vec<Shape>, Failure> {
        Ok(vec![input])
    }

    fn apply(changes: &Batch) -> Result<(), Failure> {
        let mut rows = changes.rows();
        for value in rows.iter_mut().flat_map(|row| row.after.iter_mut().flatten()) {
            if let Value::Text(text) = value {
                text.make_ascii_uppercase();
            }
        }
        changes.replace(&rows);
        Ok(())
    }
}

/// Logs what it is given.
impl sink_plugin::Guest for Frozen {
    fn describe(about: &Description) -> Result<(), Failure> {
        <Self as transform_plugin::Guest>::describe(about)
    }

    fn open(_: &SinkSetup) -> Result<(), Failure> {
        Ok(())
    }

    fn learn(_: Shape) -> Result<(), Failure> {
        Ok(())
    }

    fn write(changes: Batch) -> Result<(), Failure> {
        for message in changes.messages("native", false) {
            host::log(Level::Info, &String::from_utf8_lossy(&message.value));
        }
        Ok(())
    }

    fn flush(_: Vec<u8>) -> Result<Vec<u8>, Failure> {
        Ok(Vec::new())
    }

    fn close() {}
}

export!(Frozen);
