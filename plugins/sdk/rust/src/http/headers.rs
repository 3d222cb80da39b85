use std::collections::BTreeMap;

use wasip2::http::types::Fields;

use crate::{Failure, Result};

/// A request's headers. `Host` and `Content-Length` are set for you.
pub struct Headers(pub(super) Fields);

impl Headers {
    /// A fault is bad config at its entry under `key`.
    pub fn parse(key: &str, given: &BTreeMap<String, String>) -> Result<Self> {
        let headers = Self::default();
        for (name, value) in given {
            if is_length(name) || headers.0.append(name, value.trim().as_bytes()).is_err() {
                return Err(Failure::bad_config(format!("{key}.{name}"), "can't be sent as a header"));
            }
        }
        Ok(headers)
    }

    /// In any letter case.
    pub fn has(&self, name: &str) -> bool {
        self.0.has(name)
    }

    /// Sets a header, in place of any of that name. A failure does not show the value.
    pub fn with(self, name: &str, value: &str) -> Result<Self> {
        if is_length(name) || self.0.set(name, &[value.as_bytes().to_vec()]).is_err() {
            return Err(Failure::Fatal(format!("the header `{name}` can't be sent, by its name or its value")));
        }
        Ok(self)
    }
}

impl Default for Headers {
    fn default() -> Self {
        Self(Fields::new())
    }
}

impl Clone for Headers {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

fn is_length(name: &str) -> bool {
    name.eq_ignore_ascii_case("content-length")
}
