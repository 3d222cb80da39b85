use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde::de::value::{self, UnitDeserializer};
use serde_path_to_error::Segment;

use crate::{Description, Failure, Result};

/// What transforms and sinks have in common: a name and a typed config.
pub trait Plugin: Sized + 'static {
    const NAME: &'static str;
    const VERSION: &'static str;

    /// Its JSON Schema is derived. Mark a secret field with `#[schemars(extend("writeOnly" = true))]`.
    type Config: DeserializeOwned + JsonSchema;

    /// Checks a config without any access, and states on `needs` the access that it takes.
    fn review(_config: &Self::Config, _needs: &Description) -> Result<()> {
        Ok(())
    }
}

/// A format that the host can encode a batch in, for use in a sink's config.
#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema, PartialEq)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Format {
    #[default]
    Native,
    Pretty,
    Debezium,
    /// Debezium's, with the schema part.
    DebeziumSchema,
    Maxwell,
}

impl Format {
    /// The word that [`Batch::encode`](crate::Batch::encode) takes.
    pub fn name(self) -> &'static str {
        match self {
            Self::Native => "native",
            Self::Pretty => "pretty",
            Self::Debezium => "debezium",
            Self::DebeziumSchema => "debezium-schema",
            Self::Maxwell => "maxwell",
        }
    }
}

pub(crate) fn describe<P: Plugin>(about: &Description) -> Result<()> {
    about.set_name(P::NAME, P::VERSION);
    let settings = SchemaSettings::default().with(|settings| settings.inline_subschemas = true);
    about.set_config_schema(&serde_json::to_string(&settings.into_generator().into_root_schema_for::<P::Config>())?);
    about.config().map_or(Ok(()), |json| P::review(&parse::<P>(&json)?, about))
}

pub(crate) fn parse<P: Plugin>(json: &str) -> Result<P::Config> {
    // Going through a value keeps positions in the JSON, which the user never wrote, out of the message.
    let value: serde_json::Value = serde_json::from_str(json)?;
    // A unit struct stands for no config, and serde reads one only from null.
    if value.as_object().is_some_and(serde_json::Map::is_empty)
        && let Ok(unit) = P::Config::deserialize(UnitDeserializer::<value::Error>::new())
    {
        return Ok(unit);
    }
    serde_path_to_error::deserialize(value).map_err(|error| {
        let steps = error.path().iter().map(|step| match step {
            Segment::Seq { index } => index.to_string(),
            other => other.to_string(),
        });
        Failure::bad_config(steps.collect::<Vec<_>>().join("."), error.inner().to_string())
    })
}
