//! Copies every value of each row into a new row, so that all of them cross the sandbox's edge both ways.

use tailrace_sdk::rows::*;

#[derive(Deserialize, JsonSchema)]
struct Rebuild {
    /// Says that each table has other inputs too.
    #[serde(default)]
    shared: bool,
}

impl RowTransform for Rebuild {
    fn shape(&mut self, table: &Shape) -> Result<()> {
        if self.shared {
            table.share();
        }
        Ok(())
    }

    fn row(&mut self, mut change: Change) -> Result<Vec<Change>> {
        // The key is a new row. A clone would count as the old one, edited.
        if let Some(mut new) = change.key()
            && let Some(old) = &mut change.after
        {
            for (column, value) in old.iter() {
                new.set(column, value.clone())?;
            }
            *old = new;
        }
        Ok(vec![change])
    }
}

export_row_transform!(Rebuild);
