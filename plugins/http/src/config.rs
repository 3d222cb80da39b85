use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;
use tailrace_sdk::Format;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Config {
    /// Where to post.
    pub url: String,
    /// Sent with each POST.
    #[serde(default)]
    #[schemars(extend("writeOnly" = true))]
    pub headers: BTreeMap<String, String>,
    /// The format of the lines.
    #[serde(default)]
    pub format: Format,
    /// Compresses each body.
    #[serde(default)]
    pub gzip: bool,
    /// The header that is the same whenever a body is sent again, or "" for none. Default: `Idempotency-Key`.
    pub idempotency_header: Option<String>,
    /// Signs each body.
    pub signature: Option<Signature>,
    /// Gets a bearer token with OAuth 2 client credentials.
    pub oauth: Option<OAuth>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Signature {
    /// The key for the HMAC-SHA256 of the body as it is sent.
    #[schemars(extend("writeOnly" = true))]
    pub secret: String,
    /// Default: `X-Signature-256`.
    pub header: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct OAuth {
    /// Where to ask for a token.
    pub token_url: String,
    /// The client's name at that server.
    pub client_id: String,
    /// The client's password at that server.
    #[schemars(extend("writeOnly" = true))]
    pub client_secret: String,
    /// The scopes to ask for, with spaces between them.
    pub scope: Option<String>,
    /// The service that the token is for, where the server wants to know.
    pub audience: Option<String>,
    /// Where the id and the secret go: in an `Authorization: Basic` header, or in the form.
    #[serde(default)]
    pub credentials: Credentials,
}

#[derive(Clone, Copy, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Credentials {
    #[default]
    Header,
    Body,
}
