//! The usual calls, as one chain from a URL in the config to a typed answer.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::error::Category;

use super::{Headers, Method, Request, Response, Url, escape};
use crate::{Failure, Result};

const LARGEST_BODY: usize = 16 << 20;

impl Url {
    /// Adds one segment to the path. It is escaped, so that a row's value can't lead elsewhere.
    pub fn join(&self, segment: &str) -> Result<Self> {
        if matches!(segment, "" | "." | "..") {
            return Err(Failure::Reject("a part of a URL's path can't be empty, `.` or `..`".into()));
        }
        let query = self.0.query().map(|query| format!("?{query}")).unwrap_or_default();
        self.at(&format!("{}/{}{query}", self.path().trim_end_matches('/'), escape(segment)))
    }

    /// Adds a parameter to the query, escaped.
    pub fn query(&self, name: &str, value: &str) -> Result<Self> {
        let joint = if self.0.query().is_some() { '&' } else { '?' };
        self.at(&format!("{}{joint}{}={}", self.path_with_query(), escape(name), escape(value)))
    }

    fn at(&self, path_with_query: &str) -> Result<Self> {
        let mut parts = self.0.clone().into_parts();
        let too_long = |_| Failure::Reject(format!("a URL for {} is longer than the limit of 64 KiB", self.place()));
        parts.path_and_query = Some(path_with_query.parse().map_err(too_long)?);
        Ok(Self(parts.try_into()?))
    }

    pub fn get(&self) -> Request<'_> {
        self.request(Method::Get)
    }

    pub fn post(&self) -> Request<'_> {
        self.request(Method::Post)
    }

    pub fn request(&self, method: Method) -> Request<'_> {
        Request::new(method, self, Headers::default())
    }
}

impl Request<'_> {
    /// Sets a header, in place of any of that name.
    pub fn header(mut self, name: &str, value: &str) -> Result<Self> {
        self.headers = self.headers.with(name, value)?;
        Ok(self)
    }

    pub fn send_json(self, body: &impl Serialize) -> Result<Response> {
        let request =
            if self.headers.has("content-type") { self } else { self.header("content-type", "application/json")? };
        request.send_bytes(&serde_json::to_vec(body)?)
    }
}

impl Response {
    /// Itself if its status is 2xx, and else its [`failure`](Self::failure).
    pub fn success(self) -> Result<Self> {
        if self.is_success() { Ok(self) } else { Err(self.failure()) }
    }

    /// The body, of up to 16 MiB.
    pub fn text(self) -> Result<String> {
        let name = self.to_string();
        let refuse = |fault: &str| Failure::Reject(format!("{name}, with a body that is {fault}"));
        let bytes = self.body(LARGEST_BODY)?.ok_or_else(|| refuse("larger than the limit of 16 MiB"))?;
        String::from_utf8(bytes).map_err(|_| refuse("not UTF-8"))
    }

    /// The body, of up to 16 MiB. A failure names the field at fault, and shows no value.
    pub fn json<T: DeserializeOwned>(self) -> Result<T> {
        let (name, text) = (self.to_string(), self.text()?);
        let mut json = serde_json::Deserializer::from_str(text.trim_start_matches('\u{feff}'));
        let fault = match serde_path_to_error::deserialize(&mut json) {
            Ok(value) if json.end().is_ok() => return Ok(value),
            Err(error) if error.inner().classify() == Category::Data => match error.inner().to_string() {
                cause if cause.starts_with("missing field") => format!("has a {cause}"),
                _ => format!("has another type than expected at `{}`", error.path()),
            },
            _ => "is not JSON".into(),
        };
        Err(Failure::Reject(format!("{name}, with a body that {fault}")))
    }
}

impl<'de> Deserialize<'de> for Url {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        Self::parse("", &String::deserialize(deserializer)?).map_err(|failure| match failure {
            Failure::BadConfig { message, .. } => D::Error::custom(message),
            _ => D::Error::custom("is not a URL"),
        })
    }
}

impl JsonSchema for Url {
    fn schema_name() -> Cow<'static, str> {
        "Url".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": "string", "format": "uri" })
    }
}
