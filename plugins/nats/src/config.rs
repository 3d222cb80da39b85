use schemars::JsonSchema;
use serde::Deserialize;
use tailrace_sdk::{Failure, Format, Result, ServerUrl};

use crate::credentials::Credentials;
use crate::subjects;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Config {
    /// `nats://host:port` or `tls://host:port`, with `user:password@` or `token@` where the server wants one.
    #[schemars(extend("writeOnly" = true))]
    pub url: String,
    /// The user's password, in place of one in the URL.
    #[schemars(extend("writeOnly" = true))]
    pub password: Option<String>,
    /// The text of a `.creds` file, or a user's NKey seed.
    #[schemars(extend("writeOnly" = true))]
    pub credentials: Option<String>,
    /// Each table's subject. Default: `{pipeline}.{schema}.{table}`.
    pub subject: Option<String>,
    /// The stream that takes the subjects. It is created if it is missing. Default: the pipeline's name.
    pub stream: Option<String>,
    /// The format of the messages.
    #[serde(default)]
    pub format: Format,
    /// Has several messages under way at once, unless the stream has replicas. Default: outside a cluster.
    pub pipelining: Option<bool>,
}

/// Where to connect, and as whom.
pub struct Login {
    pub url: ServerUrl,
    pub credentials: Option<Credentials>,
}

impl Config {
    pub fn login(&self) -> Result<Login> {
        let mut url = ServerUrl::parse("url", &self.url, &["nats", "tls"], 4222)?;
        if !url.path.is_empty() || !url.parameters.is_empty() {
            return Err(Failure::bad_config("url", "takes no path and no parameters"));
        }
        url.password = self.password.clone().or(url.password);
        if url.password.is_some() && url.user.is_none() {
            return Err(Failure::bad_config("url", "needs a user for the password, as in nats://user@host"));
        }
        Ok(Login { url, credentials: self.credentials.as_deref().map(Credentials::parse).transpose()? })
    }

    pub fn check_stream(&self) -> Result<()> {
        if self.stream.as_ref().is_some_and(|name| !subjects::is_token(name) || name.contains(['/', '\\'])) {
            return Err(Failure::bad_config("stream", "must be a name without spaces, dots, slashes, * or >"));
        }
        Ok(())
    }
}
