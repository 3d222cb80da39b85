//! Bearer tokens by the client credentials grant of RFC 6749.
//!
//! The host can't know that a token is a secret, so no message quotes the token endpoint's answer.

use std::time::{Duration, Instant};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::Value;
use tailrace_sdk::http::{Headers, Request, Response, Url, escape};
use tailrace_sdk::{Failure, Result};

use crate::config::{Credentials, OAuth};

const LONGEST_ANSWER: usize = 256 << 10;
/// A token is given up a tenth of its life early, and at most this much.
const WIDEST_MARGIN: Duration = Duration::from_secs(60);
/// The standard's words for a refusal, which are safe to repeat.
const REFUSALS: [&str; 6] = [
    "invalid_request",
    "invalid_client",
    "invalid_grant",
    "unauthorized_client",
    "unsupported_grant_type",
    "invalid_scope",
];

pub struct Tokens {
    url: Url,
    headers: Headers,
    form: String,
    current: Option<Token>,
}

struct Token {
    text: String,
    /// `None` lasts until it is refused.
    good_until: Option<Instant>,
}

impl Tokens {
    pub fn new(config: &OAuth) -> Result<Self> {
        let url = Url::parse("oauth.token-url", &config.token_url)?;
        if config.client_id.is_empty() {
            return Err(Failure::bad_config("oauth.client-id", "must not be empty"));
        }
        let mut headers = Headers::default()
            .with("Content-Type", "application/x-www-form-urlencoded")?
            .with("Accept", "application/json")?;
        let mut fields = vec!["grant_type=client_credentials".to_owned()];
        fields.extend(config.scope.as_ref().map(|scope| format!("scope={}", escape(scope))));
        fields.extend(config.audience.as_ref().map(|audience| format!("audience={}", escape(audience))));
        // The standard has them escaped in the header too.
        let (id, secret) = (escape(&config.client_id), escape(&config.client_secret));
        match config.credentials {
            Credentials::Header => {
                let login = STANDARD.encode(format!("{id}:{secret}"));
                headers = headers.with("Authorization", &format!("Basic {login}"))?;
            }
            Credentials::Body => fields.push(format!("client_id={id}&client_secret={secret}")),
        }
        Ok(Self { url, headers, form: fields.join("&"), current: None })
    }

    pub fn place(&self) -> String {
        self.url.place()
    }

    /// The value of the `Authorization` header.
    pub fn authorization(&mut self) -> Result<String> {
        let token = match self.current.take() {
            Some(token) if token.good_until.is_none_or(|end| Instant::now() < end) => token,
            _ => self.fetch().map_err(name_the_step)?,
        };
        Ok(format!("Bearer {}", self.current.insert(token).text))
    }

    pub fn forget(&mut self) {
        self.current = None;
    }

    fn fetch(&self) -> Result<Token> {
        let asked = Instant::now();
        let response = Request::post(&self.url, self.headers.clone()).send_bytes(self.form.as_bytes())?;
        if !response.is_success() {
            return Err(refusal(response));
        }
        let answer = json(response)?;
        let Some(text) = answer["access_token"].as_str().filter(|text| !text.is_empty()) else {
            return Err(Failure::Fatal(format!("{} gave no JSON with an `access_token`", self.place())));
        };
        let life = lifetime(&answer["expires_in"]);
        let good_until = life.and_then(|life| asked.checked_add(life - (life / 10).min(WIDEST_MARGIN)));
        Ok(Token { text: text.into(), good_until })
    }
}

/// Null unless the body is JSON.
fn json(response: Response) -> Result<Value> {
    Ok(response.body(LONGEST_ANSWER)?.and_then(|body| serde_json::from_slice(&body).ok()).unwrap_or_default())
}

/// Some servers give the seconds as a string.
fn lifetime(seconds: &Value) -> Option<Duration> {
    Duration::try_from_secs_f64(seconds.as_f64().or_else(|| seconds.as_str()?.parse().ok())?).ok()
}

fn refusal(response: Response) -> Failure {
    let message = match response.failure() {
        Failure::Fatal(message) => message,
        passing => return passing,
    };
    let answer = json(response).unwrap_or_default();
    let word = REFUSALS.into_iter().find(|word| answer["error"] == *word);
    let word = word.map(|word| format!(" ({word})")).unwrap_or_default();
    Failure::Fatal(format!("{message}{word}; check `oauth`"))
}

fn name_the_step(mut failure: Failure) -> Failure {
    if let Failure::Retry { message, .. } | Failure::Fatal(message) = &mut failure {
        message.insert_str(0, "it got no OAuth token: ");
    }
    failure
}
