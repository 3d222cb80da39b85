//! What the sources' URLs have in common. No message here quotes a URL, which may hold a password.

use std::fmt;

use percent_encoding::percent_decode_str;

use crate::config::SourceConfig;
use crate::error::Result;

/// A URL's parts, decoded. Those that it leaves out are empty.
pub struct Parts {
    pub host: String,
    pub port: Option<u16>,
    pub user: String,
    pub password: Option<Vec<u8>>,
    pub database: String,
    /// Their names are in lower case.
    pub parameters: Vec<(String, String)>,
}

impl Parts {
    /// `example` shows the form in a message.
    pub fn parse(text: &str, example: &str) -> Result<Self, String> {
        let malformed = || {
            format!(
                "must have the form {example}, with any of @ / ? # % in the password written as %40 %2F %3F %23 %25"
            )
        };
        let (_, rest) = text.split_once("://").ok_or_else(malformed)?;
        // The host may be left out even after a user, as in postgres://me@/shop?host=/run/postgresql.
        let url =
            url::Url::parse(&format!("db://{}", rest.replacen("@/", "@localhost/", 1))).map_err(|_| malformed())?;
        // An unescaped password would be split over the port, the path and the query, and be printed as those.
        let spilt = if url.path().is_empty() { url.query().unwrap_or_default() } else { url.path() };
        if url.fragment().is_some() || spilt.contains('@') {
            return Err(malformed());
        }
        let decode = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let parameter = |text: &str| {
            let (name, value) = text.split_once('=').filter(|(name, _)| !name.contains('@')).ok_or_else(malformed)?;
            Ok((name.to_lowercase(), decode(value)))
        };
        let parameters = url.query().unwrap_or_default().split('&').filter(|text| !text.is_empty()).map(parameter);
        Ok(Self {
            host: decode(url.host_str().unwrap_or_default().trim_matches(['[', ']'])),
            port: url.port(),
            user: decode(url.username()),
            password: url.password().map(|password| percent_decode_str(password).collect()),
            database: decode(url.path().trim_matches('/')),
            parameters: parameters.collect::<Result<_, String>>()?,
        })
    }
}

/// A well-formed URL without its password, and that password.
pub fn split_password(text: &str) -> Result<(String, Option<String>), String> {
    let (scheme, rest) = text.split_once("://").unwrap_or_default();
    let (place, query) = rest.split_once('?').unwrap_or((rest, ""));
    let (authority, path) = place.split_at(place.find('/').unwrap_or(place.len()));
    let (login, host) = authority.split_at(authority.rfind('@').unwrap_or(0));
    let (user, mut password) = login.split_once(':').unwrap_or((login, ""));
    let mut parameters = Vec::new();
    for parameter in query.split('&').filter(|parameter| !parameter.is_empty()) {
        match parameter.split_once('=') {
            Some((name, value)) if name.eq_ignore_ascii_case("password") => password = value,
            _ => parameters.push(parameter),
        }
    }
    let password = percent_decode_str(password).decode_utf8().map_err(|_| "the password is not UTF-8")?;
    let mark = if parameters.is_empty() { "" } else { "?" };
    let public = format!("{scheme}://{user}{host}{path}{mark}{}", parameters.join("&"));
    Ok((public, Some(password.into_owned()).filter(|password| !password.is_empty())))
}

/// Reads the config's URL, and its files, afresh.
pub fn read<T>(config: &SourceConfig, parse: impl FnOnce(&str) -> Result<T, String>) -> Result<T> {
    let parsed = config.url.value.resolve().and_then(|url| parse(url.trim()));
    parsed.map_err(|fault| config.url.at.fault(format!("`url` {fault}")))
}

pub fn scheme(config: &SourceConfig) -> Result<String> {
    read(config, |url| Ok(url.split_once("://").unwrap_or_default().0.to_lowercase()))
}

/// The config's password, else the URL's, else that of the variable which the database's own client reads.
pub fn password(config: &SourceConfig, in_url: Option<Vec<u8>>, variable: &str) -> Result<Option<Vec<u8>>> {
    let Some(password) = &config.password else {
        return Ok(in_url.or_else(|| std::env::var(variable).ok().map(Vec::from)));
    };
    let text = password.value.resolve().map_err(|fault| password.at.fault(format!("`password` {fault}")))?;
    Ok(Some(text.into()))
}

pub fn keyword<T: Copy, const N: usize>(
    name: &str,
    value: &str,
    words: [&str; N],
    meanings: [T; N],
) -> Result<T, String> {
    let found = words.iter().position(|word| word.eq_ignore_ascii_case(value));
    found.map(|at| meanings[at]).ok_or_else(|| format!("has a `{name}` that is not one of {}", words.join(", ")))
}

pub fn or(text: String, default: &str) -> String {
    if text.is_empty() { default.into() } else { text }
}

pub fn write_place(f: &mut fmt::Formatter<'_>, host: &str, port: u16) -> fmt::Result {
    if host.contains(':') { write!(f, "[{host}]:{port}") } else { write!(f, "{host}:{port}") }
}
