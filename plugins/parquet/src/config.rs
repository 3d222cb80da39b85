use parquet::basic::{Compression as Codec, GzipLevel};
use schemars::JsonSchema;
use serde::Deserialize;
use tailrace_sdk::aws::Keys;
use tailrace_sdk::http::Url;
use tailrace_sdk::{Failure, Result};

use crate::store::Address;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Config {
    /// A folder, which is created, or `s3://bucket/prefix`.
    pub path: String,
    #[serde(default)]
    pub compression: Compression,
    /// The bucket's region. With `endpoint`, it is `us-east-1` by default.
    region: Option<String>,
    /// A server that speaks S3, in place of AWS's.
    endpoint: Option<String>,
    /// Without it, credentials come from AWS's standard chain.
    #[schemars(extend("writeOnly" = true))]
    access_key_id: Option<String>,
    #[schemars(extend("writeOnly" = true))]
    secret_access_key: Option<String>,
    #[schemars(extend("writeOnly" = true))]
    session_token: Option<String>,
}

#[derive(Clone, Copy, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Compression {
    #[default]
    Snappy,
    Gzip,
    None,
}

impl Compression {
    pub fn codec(self) -> Codec {
        match self {
            Self::Snappy => Codec::SNAPPY,
            Self::Gzip => Codec::GZIP(GzipLevel::default()),
            Self::None => Codec::UNCOMPRESSED,
        }
    }
}

pub enum Destination {
    Folder(String),
    Bucket(Address, Option<Keys>),
}

impl Config {
    pub fn destination(&self) -> Result<Destination> {
        if let Some(rest) = self.path.strip_prefix("s3://") {
            return Ok(Destination::Bucket(self.address(rest)?, self.keys()?));
        }
        if self.path.is_empty() || self.path.contains("://") {
            return Err(Failure::bad_config("path", "must be a folder, or like s3://bucket/prefix"));
        }
        let for_s3 = [
            ("region", &self.region),
            ("endpoint", &self.endpoint),
            ("access-key-id", &self.access_key_id),
            ("secret-access-key", &self.secret_access_key),
            ("session-token", &self.session_token),
        ];
        match for_s3.into_iter().find(|(_, value)| value.is_some()) {
            Some((key, _)) => Err(Failure::bad_config(key, "is only for a `path` like s3://bucket/prefix")),
            None => Ok(Destination::Folder(self.path.clone())),
        }
    }

    fn keys(&self) -> Result<Option<Keys>> {
        let [id, secret, session_token] = [&self.access_key_id, &self.secret_access_key, &self.session_token]
            .map(|value| value.as_deref().map(str::trim).filter(|value| !value.is_empty()).map(String::from));
        match (id, secret) {
            (Some(access_key_id), Some(secret_access_key)) => {
                Ok(Some(Keys { access_key_id, secret_access_key, session_token }))
            }
            (None, None) if session_token.is_none() => Ok(None),
            _ => Err(Failure::bad_config("", "static keys need both `access-key-id` and `secret-access-key`")),
        }
    }

    fn address(&self, path: &str) -> Result<Address> {
        let (bucket, prefix) = path.split_once('/').unwrap_or((path, ""));
        let steps: Vec<&str> = prefix.split('/').filter(|step| !step.is_empty()).collect();
        if !is_word(bucket, "-._") || steps.iter().any(|step| matches!(*step, "." | "..")) {
            return Err(Failure::bad_config("path", "must be like s3://bucket/prefix, without `.` or `..` as a step"));
        }
        // An empty one is what `${NAME:-}` gives.
        let endpoint = self.endpoint.as_deref().map(str::trim).filter(|endpoint| !endpoint.is_empty());
        // The host is granted by the config alone, so the region can't come from a profile.
        let region = self.region.as_deref().or(endpoint.map(|_| "us-east-1"));
        let Some(region) = region.filter(|region| is_word(region, "-_")) else {
            return Err(Failure::bad_config("region", "must be the bucket's region, such as \"eu-west-1\""));
        };
        let domain = if region.starts_with("cn-") { "amazonaws.com.cn" } else { "amazonaws.com" };
        let fits_a_host = !bucket.contains(|letter: char| matches!(letter, '.' | '_' | 'A'..='Z'));
        let (origin, root) = match endpoint {
            Some(endpoint) => (endpoint.to_lowercase(), format!("/{bucket}")),
            None if fits_a_host => (format!("https://{bucket}.s3.{region}.{domain}"), String::new()),
            None => (format!("https://s3.{region}.{domain}"), format!("/{bucket}")),
        };
        let url = Url::parse("endpoint", &origin)?;
        if url.path().len() > 1 || origin.contains('?') {
            return Err(Failure::bad_config("endpoint", "must be like https://host:port; the bucket goes in `path`"));
        }
        // The Host header is signed, and is sent without the usual port.
        let (scheme, usual_port) = if origin.starts_with("https") { ("https", ":443") } else { ("http", ":80") };
        let place = url.place();
        Ok(Address {
            scheme,
            host: place.strip_suffix(usual_port).unwrap_or(&place).into(),
            place,
            root,
            bucket: bucket.into(),
            prefix: steps.iter().flat_map(|step| [*step, "/"]).collect(),
            region: region.into(),
        })
    }
}

fn is_word(text: &str, marks: &str) -> bool {
    let is_fit = |letter: char| letter.is_ascii_alphanumeric() || marks.contains(letter);
    text.starts_with(|letter: char| letter.is_ascii_alphanumeric()) && text.chars().all(is_fit)
}
