//! A plugin's own `config`, which goes to it as JSON.

use serde_json::Value;
use toml::de::DeValue;

use super::section::{Item, not_a_keyword, unknown_key};
use super::{Location, Text};
use crate::error::Result;

#[derive(Clone, Debug)]
pub struct Settings {
    at: Location,
    node: Node,
}

#[derive(Clone, Debug)]
enum Node {
    Plain(Value),
    Text(Text),
    List(Vec<Settings>),
    Table(Vec<(String, Settings)>),
}

/// Settings with their files read.
#[derive(Clone, Default)]
pub struct Resolved {
    pub json: String,
    /// Text that must appear in no output.
    pub secrets: Vec<String>,
}

impl Resolved {
    pub fn without_secrets(&self) -> String {
        let hide = |json: String, secret: &String| {
            json.replace(Value::from(secret.as_str()).to_string().trim_matches('"'), "")
        };
        self.secrets.iter().fold(self.json.clone(), hide)
    }
}

#[derive(Default)]
struct Secrets {
    keys: Vec<String>,
    values: Vec<String>,
}

impl Secrets {
    /// A key that is marked anywhere is a secret everywhere, so that a `oneOf` can't hide the mark.
    fn find_keys(&mut self, schema: &Value, root: &Value) {
        for (key, inner) in schema.as_object().into_iter().flatten() {
            let referred = inner["$ref"].as_str().and_then(|path| root.pointer(path.strip_prefix('#')?));
            let is_marked = [Some(inner), referred].into_iter().flatten().any(|schema| schema["writeOnly"] == true);
            self.keys.extend(is_marked.then(|| key.clone()));
            self.find_keys(inner, root);
        }
        schema.as_array().into_iter().flatten().for_each(|inner| self.find_keys(inner, root));
    }
}

impl Settings {
    pub(super) fn empty(at: Location) -> Self {
        Self { at, node: Node::Table(Vec::new()) }
    }

    pub(super) fn read(item: &Item<'_>) -> Result<Self> {
        if item.raw().is_table() { Self::read_value(item) } else { Err(item.fault("must be a table")) }
    }

    pub(super) fn read_value(item: &Item<'_>) -> Result<Self> {
        let number = |number: Option<Value>| number.map(Node::Plain).ok_or_else(|| item.fault("is out of range"));
        let node = match item.raw() {
            DeValue::String(_) => Node::Text(item.text()?),
            DeValue::Integer(_) => number(item.integer().map(Value::from))?,
            DeValue::Float(digits) => {
                number(digits.as_str().parse::<f64>().ok().map(Value::from).filter(Value::is_number))?
            }
            DeValue::Boolean(truth) => Node::Plain((*truth).into()),
            DeValue::Datetime(time) => Node::Plain(time.to_string().into()),
            DeValue::Array(_) => Node::List(item.items().iter().map(Self::read_value).collect::<Result<_>>()?),
            DeValue::Table(_) => Node::Table(
                item.fields().map(|(key, item)| Ok((key, Self::read_value(&item)?))).collect::<Result<_>>()?,
            ),
        };
        Ok(Self { at: item.location(), node })
    }

    /// The line of the value at a dotted path, or of the nearest one above it.
    pub fn locate(&self, path: &str) -> &Location {
        let (step, rest) = path.split_once('.').unwrap_or((path, ""));
        let inner = match &self.node {
            Node::List(items) => step.parse().ok().and_then(|index: usize| items.get(index)),
            Node::Table(fields) => fields.iter().find(|(key, _)| key == step).map(|(_, value)| value),
            Node::Plain(_) | Node::Text(_) => None,
        };
        inner.map_or(&self.at, |inner| inner.locate(rest))
    }

    /// Reads the files, and uses the plugin's JSON Schema to find unknown keys, keywords in any case, and secrets.
    /// Whatever else is wrong is for the plugin to say.
    pub fn resolve(&self, schema: &Value) -> Result<Resolved> {
        let mut secrets = Secrets::default();
        secrets.find_keys(schema, schema);
        let json = self.to_json("config", schema, false, &mut secrets)?.to_string();
        Ok(Resolved { json, secrets: secrets.values })
    }

    fn to_json(&self, key: &str, schema: &Value, secret: bool, secrets: &mut Secrets) -> Result<Value> {
        let secret = secret || schema["writeOnly"] == true || secrets.keys.iter().any(|marked| marked == key);
        match &self.node {
            Node::Plain(value) => {
                secrets.values.extend(secret.then(|| value.to_string()));
                Ok(value.clone())
            }
            Node::Text(text) => {
                let value = text
                    .resolve_noting(&mut secrets.values)
                    .map_err(|fault| self.at.fault(format!("`{key}` {fault}")))?;
                secrets.values.extend(secret.then(|| value.clone()));
                let words = keywords(schema);
                match words.iter().find(|word| word.eq_ignore_ascii_case(value.trim())) {
                    Some(word) if !words.contains(&value.as_str()) => Ok((*word).into()),
                    None if !words.is_empty() => {
                        let shown = if secret || text.has_file() { "" } else { &value };
                        Err(self.at.fault(format!("`{key}` {}", not_a_keyword(shown, &words))))
                    }
                    _ => Ok(value.into()),
                }
            }
            Node::List(items) => {
                items.iter().map(|item| item.to_json(key, &schema["items"], secret, secrets)).collect()
            }
            Node::Table(fields) => {
                let field = |(key, value): &(String, Self)| {
                    let schema = schema["properties"].get(key).unwrap_or(&schema["additionalProperties"]);
                    Ok((key.clone(), value.to_json(key, schema, secret, secrets)?))
                };
                let known: Vec<&str> =
                    schema["properties"].as_object().into_iter().flatten().map(|(key, _)| key.as_str()).collect();
                match fields.iter().find(|(key, _)| !known.contains(&key.as_str())) {
                    Some((key, value)) if schema["additionalProperties"] == false => {
                        Err(value.at.fault(unknown_key(key, &known)))
                    }
                    _ => fields.iter().map(field).collect::<Result<_>>().map(Value::Object),
                }
            }
        }
    }
}

/// The only strings that a schema allows, or none if it allows any.
fn keywords(schema: &Value) -> Vec<&str> {
    if let Some(options) = schema["oneOf"].as_array() {
        let words: Vec<Vec<&str>> = options.iter().map(keywords).collect();
        return if words.iter().any(Vec::is_empty) { Vec::new() } else { words.concat() };
    }
    schema["enum"].as_array().into_iter().flatten().chain([&schema["const"]]).filter_map(Value::as_str).collect()
}
