//! A trial's journal in words: the lines that are compared, and what else the plugin's author should see.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::trial::{Bench, Mishap, Trial};
use super::world::{Act, Exchange};
use crate::change::{Batch, json};
use crate::config::Role;
use crate::error::Result;
use crate::format::Encoder;
use crate::format::parse::Fields;
use crate::plugin::{Channel, Specimen};

/// They follow from the rest of a request, and clients differ in sending them.
const IMPLIED_HEADERS: [&str; 3] = ["host", "content-length", "transfer-encoding"];
const MOST_ASIDES: usize = 40;
const MOST_REJECTIONS: usize = 5;
const LONGEST_LINE: usize = 4000;

/// All text that came from the plugin loses its secrets here.
pub struct Narrator<'a>(&'a Specimen);

impl<'a> Narrator<'a> {
    pub fn new(bench: &'a Bench) -> Self {
        Self(&bench.specimen)
    }

    pub fn output(&self, trial: &Trial) -> Result<Vec<String>> {
        let (journal, mut encoder, mut lines) = (trial.world.journal(), Encoder::default(), Vec::new());
        for act in journal.acts.iter().filter(|act| is_output(act, trial.config.role)) {
            match act {
                Act::Emitted(batch) => lines.extend(encode(&mut encoder, batch).lines().map(String::from)),
                Act::Requested(exchange) => lines.push(self.request(exchange)),
                Act::Said(Channel::Log(level), text) => {
                    lines.push(json!({"log": self.text(text), "level": level.as_str().to_lowercase()}).to_string());
                }
                Act::Said(_, text) => {
                    lines.extend(self.text(text).lines().map(|line| format!(r#"{{"print":{}}}"#, value(line))));
                }
            }
        }
        let files = (trial.config.role == Role::Sink).then(|| trial.world.folder.changes()).transpose();
        for (name, content) in files?.into_iter().flatten() {
            let file = json!(name.to_string_lossy());
            if content.is_empty() || !is_text(&content) {
                lines.push(json!({"file": file, "bytes": content.len()}).to_string());
                continue;
            }
            lines
                .extend(self.text(&content).lines().map(|line| format!(r#"{{"file":{file},"line":{}}}"#, value(line))));
        }
        for (row, reason) in journal.rejected.values() {
            let (event, reason) = (encode(&mut encoder, row), json!(reason.lines().next().unwrap_or_default()));
            let named = keep_fields(&event, |name, _| matches!(name, "op" | "schema" | "table" | "key"));
            lines.push(format!(r#"{{"rejected":{reason},{}"#, &named[1..]));
        }
        Ok(lines)
    }

    fn request(&self, Exchange { method, url, headers, body, status }: &Exchange) -> String {
        let mut names: Vec<&str> = headers.keys().map(|name| name.as_str()).collect();
        names.retain(|name| !IMPLIED_HEADERS.contains(name));
        names.sort_unstable();
        let header = |name: &str| {
            let values: Vec<String> = headers.get_all(name).iter().map(|value| self.header(value.as_bytes())).collect();
            (name.to_owned(), values.join(", "))
        };
        let (request, headers) = (format!("{method} {}", self.0.hide(url)), names.into_iter().map(header));
        let (request, headers) = (json!(request), Value::from_iter(headers));
        format!(r#"{{"request":{request},"headers":{headers},{},"status":{}}}"#, self.body(body), status.as_u16())
    }

    /// Base64 would keep a password from being found and hidden.
    fn header(&self, value: &[u8]) -> String {
        match value.strip_prefix(b"Basic ").and_then(|encoded| BASE64_STANDARD.decode(encoded).ok()) {
            Some(credentials) => format!("Basic {}", self.text(&credentials)),
            None => self.text(value),
        }
    }

    fn body(&self, body: &[u8]) -> String {
        if !is_text(body) {
            return format!(r#""bytes":{}"#, body.len());
        }
        let text = self.text(body);
        match text.lines().map(compact).collect::<Option<Vec<_>>>() {
            Some(lines) if lines.is_empty() => r#""body":null"#.into(),
            Some(lines) if lines.len() > 1 => format!(r#""lines":[{}]"#, lines.join(",")),
            _ => format!(r#""body":{}"#, value(&text)),
        }
    }

    fn text(&self, bytes: &[u8]) -> String {
        self.0.hide(&String::from_utf8_lossy(bytes))
    }

    /// What it printed and logged that is no part of its output.
    pub fn asides(&self, trial: &Trial) -> Vec<String> {
        self.said(trial.world.journal().acts.iter().filter(|act| !is_output(act, trial.config.role)))
    }

    /// The mishap, after what the plugin said since this act. A panic's message is among that.
    pub fn last_words(&self, trial: &Trial, since: usize, mishap: &Mishap) -> String {
        let acts = &trial.world.journal().acts[since..];
        let mut lines = self.said(acts.iter());
        let request = acts.iter().rev().find_map(|act| if let Act::Requested(last) = act { Some(last) } else { None });
        if let Some(Exchange { method, url, status, .. }) = request.map(|last| &**last) {
            lines.push(self.0.hide(&format!("Its last request was {method} {url}, which got {status}")));
        }
        lines.push(self.0.hide(&mishap.to_string()));
        lines.join("\n")
    }

    fn said<'b>(&self, acts: impl Iterator<Item = &'b Act>) -> Vec<String> {
        let mut lines = Vec::new();
        for act in acts {
            let Act::Said(channel, text) = act else { continue };
            let level = if let Channel::Log(level) = channel { format!("{level} ") } else { String::new() };
            let text = self.text(text);
            lines
                .extend(text.lines().filter(|line| !line.is_empty()).map(|line| format!("| {level}{}", shorten(line))));
        }
        let excess = lines.len().saturating_sub(MOST_ASIDES);
        lines.splice(..excess, (excess > 0).then(|| format!("| ({excess} earlier lines)")));
        lines
    }
}

/// The rows that were rejected, each with its whole reason, which for an exception has the stack.
pub fn rejections(trial: &Trial) -> Vec<String> {
    let shown = &trial.world.journal().rejected;
    let tell = |(row, reason): &(Batch, String)| {
        format!("It rejected a row: {}\nThe event: {}", reason.trim_end(), event_line(row))
    };
    let more = (shown.len() > MOST_REJECTIONS).then(|| format!("It rejected {} more", shown.len() - MOST_REJECTIONS));
    shown.values().take(MOST_REJECTIONS).map(tell).chain(more).collect()
}

pub fn is_output(act: &Act, role: Role) -> bool {
    match act {
        Act::Emitted(_) => true,
        Act::Requested(_) | Act::Said(Channel::Stdout, _) => role == Role::Sink,
        Act::Said(Channel::Log(level), _) => role == Role::Sink && *level <= tracing::Level::INFO,
        Act::Said(Channel::Stderr, _) => false,
    }
}

pub fn is_text(bytes: &[u8]) -> bool {
    !bytes.contains(&0) && str::from_utf8(bytes).is_ok()
}

pub fn encode(encoder: &mut Encoder, batch: &Batch) -> String {
    String::from_utf8_lossy(&encoder.encode("native", batch).unwrap_or_default().bytes).into_owned()
}

/// For a batch of one event.
pub fn event_line(batch: &Batch) -> String {
    shorten(&keep_fields(&encode(&mut Encoder::default(), batch), |_, value| value != "null"))
}

/// A JSON object with only some of its fields. Values stay as they are written.
pub fn keep_fields(object: &str, is_kept: impl Fn(&str, &str) -> bool) -> String {
    let fields = serde_json::from_str(object).map_or(Vec::new(), |Fields(fields)| fields);
    let kept = fields.iter().filter(|(name, value)| is_kept(name, value));
    format!("{{{}}}", kept.map(|(name, value)| format!("{}:{value}", json!(name))).collect::<Vec<_>>().join(","))
}

pub fn shorten(line: &str) -> String {
    let shown = &line[..line.floor_char_boundary(LONGEST_LINE)];
    format!("{shown}{}", if shown.len() < line.len() { "…" } else { "" })
}

/// `None` unless it is a JSON object or array.
pub fn compact(text: &str) -> Option<String> {
    let document = serde_json::from_str::<&RawValue>(text).ok()?.get();
    let mut bytes = Vec::from(Some(document).filter(|document| document.starts_with(['{', '[']))?);
    let length = json::compact(&mut bytes);
    bytes.truncate(length);
    String::from_utf8(bytes).ok()
}

fn value(text: &str) -> String {
    compact(text).unwrap_or_else(|| json!(text).to_string())
}
