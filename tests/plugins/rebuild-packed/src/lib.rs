//! Reads every cell and writes it again, one by one, as a transform that might change any of them would.

use tailrace_sdk::{Batch, Changes, Plugin, Result, RowWriter, Transform, TransformSetup, export_transform};

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Rebuild {}

impl Plugin for Rebuild {
    const NAME: &str = "rebuild-packed";
    const VERSION: &str = env!("CARGO_PKG_VERSION");
    type Config = Self;
}

impl Transform for Rebuild {
    fn open(config: Self, _: &TransformSetup) -> Result<Self> {
        Ok(config)
    }

    fn apply(&mut self, batch: &Batch) -> Result<()> {
        let packed = batch.pack();
        let mut rows = RowWriter::with_capacity(packed.len());
        for (change, origin) in Changes::new(&packed).zip(0..) {
            rows.start(change.op, change.table, origin);
            for (side, cells) in change.images() {
                let mut image = rows.image(side);
                for cell in cells {
                    image.push(cell);
                }
            }
        }
        batch.replace_packed(rows.bytes());
        Ok(())
    }
}

export_transform!(Rebuild);
