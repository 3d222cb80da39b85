//! A row-by-row transform that does with each row what its `note` says.

use std::time::Duration;

use tailrace_sdk::rows::*;

#[derive(Deserialize, JsonSchema)]
struct Obedient {
    token: Option<Secret>,
}

impl RowTransform for Obedient {
    fn review(&self, needs: &Description) -> Result<()> {
        needs.keeps_state();
        Ok(())
    }

    fn shape(&mut self, table: &Shape) -> Result<()> {
        if let Some(hidden) = table.column("hidden") {
            table.drop_column(hidden.id);
        }
        if table.name() == "items" {
            table.add_column("made", "json", true);
        }
        Ok(())
    }

    fn row(&mut self, mut change: Change) -> Result<Vec<Change>> {
        let Some(row) = change.after.as_mut() else { return Ok(vec![change]) };
        match row.get::<String>("note")?.unwrap_or_default().as_str() {
            "leave out" => return Ok(vec![]),
            "delete" => change.op = Op::Delete,
            "split" => {
                let id = row.get::<i64>("id")?.unwrap_or_default();
                let mut twin = change.clone();
                twin.rows_mut().try_for_each(|row| row.set("id", -id))?;
                return Ok(vec![change, twin]);
            }
            "count" => {
                let serial = state::get::<u32>("serial")?.unwrap_or(0) + 1;
                state::set("serial", &serial)?;
                row.set("n", serial)?;
            }
            "read" => {
                let read = serde_json::json!([
                    row.get::<String>("hidden")?,
                    row.get::<f64>("price")?,
                    row.get::<Vec<u8>>("data")?,
                    row.get::<Vec<i32>>("list")?,
                    row.get::<String>("id")?,
                ]);
                row.set("made", read)?;
            }
            "floats" => {
                let read = (row.get::<f64>("price")?, row.get::<serde_json::Value>("ratio")?);
                row.set("made", serde_json::to_string(&read)?)?;
            }
            "services" => {
                let start = now();
                sleep(Duration::from_millis(5));
                let has_slept = now().duration_since(start)? >= Duration::from_millis(5);
                let is_random = (0.0..1.0).contains(&random()) && random_bytes(16) != random_bytes(16);
                row.set("made", serde_json::json!([has_slept, is_random]))?;
                row.set("at", std::time::UNIX_EPOCH + Duration::from_millis(1_772_600_760_120))?;
            }
            "mistype" => drop(row.get::<i64>("note")?),
            "misspell" => drop(row.get::<String>("noet")?),
            "reject" => return Err(Failure::Reject("it was told to".into())),
            "panic" => give_up(self.token.as_ref().map_or("none", Secret::reveal)),
            _ => {}
        }
        Ok(vec![change])
    }
}

#[inline(never)]
fn give_up(token: &str) {
    panic!("gave up with the token {token}");
}

export_row_transform!(Obedient);
