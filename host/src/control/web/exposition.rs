//! Prometheus's text format.

use std::fmt::{Display, Write};

#[derive(Default)]
pub struct Exposition {
    pub text: String,
    /// The metric that samples are being added to.
    name: &'static str,
}

impl Exposition {
    /// Begins a metric. As Prometheus has it, a counter's name ends in `_total`.
    pub fn metric(&mut self, name: &'static str, help: &str) -> &mut Self {
        let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
        writeln!(self.text, "# HELP {name} {help}\n# TYPE {name} {kind}").ok();
        self.name = name;
        self
    }

    /// A sample without labels, if the value is known.
    pub fn value(&mut self, value: Option<impl Display>) {
        value.into_iter().for_each(|value| self.sample(&[], value));
    }

    pub fn sample(&mut self, labels: &[(&str, &str)], value: impl Display) {
        let text = &mut self.text;
        text.push_str(self.name);
        for (index, (name, value)) in labels.iter().enumerate() {
            text.extend([if index == 0 { "{" } else { "," }, name, "=\""]);
            for letter in value.chars() {
                match letter {
                    '\\' | '"' => text.extend(['\\', letter]),
                    '\n' => text.push_str("\\n"),
                    _ => text.push(letter),
                }
            }
            text.push('"');
        }
        writeln!(text, "{} {value}", if labels.is_empty() { "" } else { "}" }).ok();
    }
}
