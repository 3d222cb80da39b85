use tailrace_sdk::rows::*;

/// Puts a column in lower case.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Lowercase {
    /// The column's name. Default: `email`.
    column: Option<String>,
}

impl RowTransform for Lowercase {
    // Return the change, several changes, or none to filter it out.
    fn row(&mut self, mut change: Change) -> Result<Vec<Change>> {
        let column = self.column.as_deref().unwrap_or("email");
        for row in change.rows_mut() {
            if let Some(Value::Text(text)) = row.value(column) {
                row.set(column, text.to_lowercase())?;
            }
        }
        Ok(vec![change])
    }
}

export_row_transform!(Lowercase);
