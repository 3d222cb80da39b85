//! A URL with `{column}` slots. No value can change the server, or reach outside its slot.

use tailrace_sdk::http::{Url, escape};
use tailrace_sdk::{Failure, Result};

pub struct Template {
    place: String,
    /// The text before the first slot.
    head: String,
    slots: Vec<String>,
    /// The text after each slot.
    tails: Vec<String>,
}

impl Template {
    pub fn parse(text: &str) -> Result<Self> {
        let fault = |message: &str| Failure::bad_config("url", message);
        let unpaired = || fault("has a brace that is no part of a `{column}` slot; write it as %7B or %7D");
        if text.contains('#') {
            return Err(fault("must not have a `#`, since what follows it is not sent; write it as %23"));
        }
        let mut parts = text.trim().split('{');
        let head = parts.next().unwrap_or_default();
        let (mut slots, mut tails) = (Vec::new(), Vec::new());
        for part in parts {
            let (slot, tail) = part.split_once('}').ok_or_else(unpaired)?;
            if slot.is_empty() || tail.contains('}') {
                return Err(unpaired());
            }
            slots.push(slot.to_owned());
            tails.push(tail.to_owned());
        }
        if head.contains('}') {
            return Err(unpaired());
        }
        if slots.is_empty() {
            return Err(fault("needs a `{column}` slot, as in https://host/users/{id}"));
        }
        if !head.split_once("://").is_some_and(|(_, rest)| rest.contains(['/', '?'])) {
            return Err(fault("must be like https://host/users/{id}, with slots only in its path and its query"));
        }

        let mut template = Self { place: String::new(), head: head.into(), slots, tails };
        let sample = Url::parse("url", &template.fill(&vec!["x".to_owned(); template.slots.len()]))?;
        if has_dot_segment(&sample) {
            return Err(fault("must not have `.` or `..` as a part of its path"));
        }
        template.place = sample.place();
        Ok(template)
    }

    pub fn place(&self) -> &str {
        &self.place
    }

    /// The columns' names, one for each slot.
    pub fn slots(&self) -> &[String] {
        &self.slots
    }

    pub fn fill(&self, values: &[String]) -> String {
        let filled = values.iter().zip(&self.tails);
        filled.fold(self.head.clone(), |url, (value, tail)| url + escape(value).as_str() + tail.as_str())
    }
}

/// What [`Template::fill`] gave, or why it must not be asked for.
pub fn check(filled: &str) -> std::result::Result<Url, &'static str> {
    // The template is sound and the values are escaped, which leaves only the length.
    let url = Url::parse("url", filled).map_err(|_| "its values make the URL too long")?;
    if has_dot_segment(&url) { Err("its values make `.` or `..` a part of the URL's path") } else { Ok(url) }
}

/// Servers resolve these even when they are escaped, so escaping can't keep them in their slot.
fn has_dot_segment(url: &Url) -> bool {
    url.path().split('/').any(|segment| matches!(segment, "." | ".."))
}
