//! A config's JSON Schema, as a list for people to read.

use serde_json::Value;

/// A schema may refer to itself, and may be a stranger's.
const DEEPEST: usize = 6;
const MOST_STEPS: usize = 10_000;

pub struct Key {
    /// A dotted path, with `[]` for each item of a list.
    pub name: String,
    /// Its type, and whether it is required, has a default or is a secret.
    pub form: String,
    pub description: String,
}

pub fn of(schema: &Value) -> Vec<Key> {
    let mut walk = Walk { root: schema, keys: Vec::new(), steps: 0 };
    walk.list("", schema, 0);
    walk.keys
}

struct Walk<'a> {
    root: &'a Value,
    keys: Vec<Key>,
    steps: usize,
}

impl<'a> Walk<'a> {
    fn list(&mut self, path: &str, schema: &'a Value, depth: usize) {
        for option in self.options(schema, depth) {
            if option["items"].is_object() {
                self.list(&format!("{path}[]"), &option["items"], depth + 1);
            }
            for (key, inner) in option["properties"].as_object().into_iter().flatten() {
                let name = if path.is_empty() { key.clone() } else { format!("{path}.{key}") };
                if self.keys.iter().any(|known| known.name == name) {
                    continue;
                }
                let is_required = option["required"].as_array().is_some_and(|all| all.iter().any(|each| each == key));
                let mut form = self.form(inner, depth);
                let is_secret = self.options(inner, depth).iter().any(|option| option["writeOnly"] == true);
                form.extend(is_required.then_some(", required"));
                match &inner["default"] {
                    _ if is_secret => form += ", secret",
                    Value::Null => {}
                    default => form += &format!(", default {default}"),
                }
                let description = inner["description"].as_str().unwrap_or_default().into();
                self.keys.push(Key { name: name.clone(), form, description });
                self.list(&name, inner, depth + 1);
            }
        }
    }

    /// Such as `list of string`, or `"hash" or "null"`.
    fn form(&mut self, schema: &'a Value, depth: usize) -> String {
        let mut words: Vec<String> = Vec::new();
        for option in self.options(schema, depth) {
            let allowed = option["enum"].as_array().into_iter().flatten().chain(option.get("const"));
            let mut own: Vec<String> = allowed.filter(|value| !value.is_null()).map(Value::to_string).collect();
            let types = option["type"].as_array().into_iter().flatten().chain([&option["type"]]);
            let is_open = own.is_empty();
            own.extend(types.filter_map(Value::as_str).filter(|_| is_open).filter_map(|word| match word {
                "null" => None,
                "object" => Some("table".into()),
                "array" => Some(format!("list of {}", self.form(&option["items"], depth + 1))),
                other => Some(other.into()),
            }));
            own.retain(|word| !words.contains(word));
            words.extend(own);
        }
        if words.is_empty() { "anything".into() } else { words.join(" or ") }
    }

    /// The schema, and all that it refers to or combines.
    fn options(&mut self, schema: &'a Value, depth: usize) -> Vec<&'a Value> {
        self.steps += 1;
        if depth > DEEPEST || self.steps > MOST_STEPS {
            return Vec::new();
        }
        let referred = schema["$ref"].as_str().and_then(|path| self.root.pointer(path.strip_prefix('#')?));
        let combined = ["oneOf", "anyOf", "allOf"].into_iter().filter_map(|word| schema[word].as_array()).flatten();
        let inner = referred.into_iter().chain(combined).flat_map(|inner| self.options(inner, depth + 1));
        [schema].into_iter().chain(inner).collect()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn nested_combined_and_endless_schemas_are_listed_and_a_secrets_default_is_not() {
        let schema = json!({
            "required": ["rules"],
            "properties": {
                "rules": { "type": "array", "items": { "$ref": "#/$defs/rule" } },
                "token": { "anyOf": [{ "type": "string", "writeOnly": true }, { "type": "null" }], "default": "x" },
                "loop": { "$ref": "#/properties/loop" },
            },
            "$defs": { "rule": { "type": "object", "properties": {
                "mode": { "oneOf": [{ "enum": ["a", "b"] }, { "const": "c" }], "default": "a" },
            } } },
        });
        let lines: Vec<String> = super::of(&schema).iter().map(|key| format!("{}: {}", key.name, key.form)).collect();
        let mode = r#"rules[].mode: "a" or "b" or "c", default "a""#;
        assert_eq!(lines, ["rules: list of table, required", mode, "token: string, secret", "loop: anything"]);
    }
}
