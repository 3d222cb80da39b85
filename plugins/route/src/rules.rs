//! Where the config sends a table of a given name.

use schemars::JsonSchema;
use serde::Deserialize;
use tailrace_reshape::{Name, Template};
use tailrace_sdk::{Failure, Result};
use wildmatch::WildMatch;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    /// A glob on `schema.table`.
    pub from: String,
    /// The new `schema.table`, in which `{schema}` and `{table}` stand for the old name's parts.
    pub to: String,
    /// Lets several tables have that name, as the shards of one.
    #[serde(default)]
    pub merge: bool,
}

#[derive(Clone)]
pub struct Target {
    pub name: Name,
    pub merges: bool,
    rule: Option<usize>,
}

impl Target {
    pub fn unrouted(name: &Name) -> Self {
        Self { name: name.clone(), merges: false, rule: None }
    }

    /// A fault at the rule that chose this.
    pub fn fault(&self, message: String) -> Failure {
        Failure::bad_config(self.rule.map_or("rules".into(), |index| format!("rules.{index}")), message)
    }
}

pub struct Rules(Vec<Compiled>);

struct Compiled {
    from: WildMatch,
    to: Template,
    merges: bool,
}

impl Rules {
    pub fn new(rules: &[Rule]) -> Result<Self> {
        if rules.is_empty() {
            return Err(Failure::bad_config("rules", "needs at least one `{ from = \"…\", to = \"…\" }`"));
        }
        let mut compiled = Vec::new();
        for (index, rule) in rules.iter().enumerate() {
            let key = format!("rules.{index}.to");
            let to = Template::parse(&key, &rule.to)?;
            if let Some(slot) = to.slots().iter().find(|slot| !matches!(slot.as_str(), "schema" | "table")) {
                let fault = format!("there is no slot `{{{slot}}}`; use `{{schema}}` or `{{table}}`");
                return Err(Failure::bad_config(key, fault));
            }
            compiled.push(Compiled { from: WildMatch::new(&rule.from), to, merges: rule.merge });
        }
        Ok(Self(compiled))
    }

    pub fn target(&self, input: &Name) -> Target {
        let full_name = input.to_string();
        let Some((index, rule)) = self.0.iter().enumerate().find(|(_, rule)| rule.from.matches(&full_name)) else {
            return Target::unrouted(input);
        };
        let part = |slot: &String| if slot == "schema" { input.schema.as_str() } else { input.table.as_str() };
        let values: Vec<&str> = rule.to.slots().iter().map(part).collect();
        Target { name: rule.to.fill(&values), merges: rule.merges, rule: Some(index) }
    }
}
