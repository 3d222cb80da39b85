//! Hides columns: replaces their values, hashes them, or drops them.

mod choice;

use std::collections::HashMap;

use hmac::{Hmac, KeyInit, Mac};
use schemars::JsonSchema;
use serde::Deserialize;
use sha2::Sha256;
use tailrace_sdk::{
    Batch, ColumnId, Description, Failure, Image, Plugin, Result, Shape, TableId, Transform, TransformSetup, Value,
    export_transform,
};

use crate::choice::Choice;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Config {
    /// The columns to mask, as `schema.table.column` globs.
    #[serde(default)]
    columns: Vec<String>,
    /// Mask every column but these.
    keep: Option<Vec<String>>,
    #[serde(default)]
    mode: Mode,
    /// What `replace` puts in place of a value. Default: `***`.
    with: Option<String>,
    /// The key for `hash`.
    #[schemars(extend("writeOnly" = true))]
    secret: Option<String>,
}

#[derive(Clone, Copy, Default, Deserialize, JsonSchema, PartialEq)]
#[serde(rename_all = "kebab-case")]
enum Mode {
    #[default]
    Replace,
    Hash,
    Drop,
}

enum Action {
    Replace(Value),
    Hash(Hmac<Sha256>),
    Drop,
}

struct Mask {
    action: Action,
    choice: Choice,
    masked: HashMap<TableId, Vec<ColumnId>>,
}

impl Plugin for Mask {
    const NAME: &str = "mask";
    const VERSION: &str = env!("CARGO_PKG_VERSION");
    type Config = Config;

    fn review(config: &Config, about: &Description) -> Result<()> {
        about.hides_values();
        let (key, fault) = match config {
            Config { keep: None, columns, .. } if columns.is_empty() => {
                ("", "list the columns to mask in `columns`, or the ones to leave in `keep`")
            }
            Config { mode: Mode::Hash, secret, .. } if secret.as_deref().unwrap_or("").is_empty() => {
                ("mode", "hashing needs a `secret`, or short values could be guessed")
            }
            Config { mode: Mode::Replace | Mode::Drop, secret: Some(_), .. } => ("secret", "needs mode = \"hash\""),
            Config { mode: Mode::Hash | Mode::Drop, with: Some(_), .. } => ("with", "needs mode = \"replace\""),
            _ => return Ok(()),
        };
        Err(Failure::bad_config(key, fault))
    }
}

impl Transform for Mask {
    fn open(config: Config, setup: &TransformSetup) -> Result<Self> {
        let action = match config.mode {
            Mode::Replace => Action::Replace(Value::Text(config.with.unwrap_or_else(|| "***".into()))),
            Mode::Hash => Action::Hash(Hmac::new_from_slice(config.secret.unwrap_or_default().as_bytes())?),
            Mode::Drop => Action::Drop,
        };
        let choice = Choice::new(&config.columns, config.keep.as_deref(), &setup.tables())?;
        Ok(Self { action, choice, masked: HashMap::new() })
    }

    fn map_shape(&mut self, table: Shape) -> Result<Vec<Shape>> {
        let columns = self.choice.columns_of(&table)?;
        let key = table.key();
        for (id, name) in &columns {
            match self.action {
                Action::Replace(_) | Action::Drop if key.contains(id) => {
                    let fault = format!(
                        "{name} is a key column, so it can only be hashed: mask it with mode = \"hash\" and a \
                         `secret`, or leave it out of this mask"
                    );
                    return Err(Failure::bad_config("", fault));
                }
                Action::Drop => table.drop_column(*id),
                Action::Replace(_) | Action::Hash(_) => table.retype_column(*id, "text"),
            }
        }
        self.masked.insert(table.id(), columns.into_iter().map(|(id, _)| id).collect());
        Ok(vec![table])
    }

    fn apply(&mut self, batch: &Batch) -> Result<()> {
        for table in batch.tables() {
            for &column in &self.masked[&table] {
                match &self.action {
                    Action::Replace(value) => batch.fill_column(table, column, value),
                    Action::Hash(keyed) => {
                        for image in [Image::Before, Image::After] {
                            let values = batch.column(table, column, image).into_iter();
                            let hashed: Vec<Value> = values.map(|value| hash(keyed, value)).collect();
                            batch.set_column(table, column, image, &hashed);
                        }
                    }
                    Action::Drop => {}
                }
            }
        }
        Ok(())
    }
}

/// Hashes a value's text, so that columns of different types still join.
fn hash(keyed: &Hmac<Sha256>, value: Value) -> Value {
    let bytes = match value {
        Value::Absent | Value::Null => return value,
        Value::Boolean(truth) => truth.to_string().into_bytes(),
        Value::Integer(number) => number.to_string().into_bytes(),
        Value::Unsigned(number) => number.to_string().into_bytes(),
        Value::Float(number) => number.to_string().into_bytes(),
        Value::Decimal(text) | Value::Text(text) | Value::Json(text) => text.into_bytes(),
        Value::Bytes(bytes) => bytes,
    };
    Value::Text(hex::encode(keyed.clone().chain_update(bytes).finalize().into_bytes()))
}

export_transform!(Mask);
