//! A worker's URL: `kafka://user:password@host:port,host:port/topic?parameters`.

use std::path::{Path, PathBuf};
use std::time::Duration;

use rdkafka::ClientConfig;

use crate::config::SourceConfig;
use crate::error::{Result, did_you_mean};
use crate::librdkafka::{self, LONGEST_LOGIN, MECHANISMS, Tls};
use crate::source::url::{self, Parts};
use crate::tls::{self, Demands};

const EXAMPLE: &str = "kafka://user:password@host:9092,host:9092/topic";
const PARAMETERS: [&str; 6] = ["sasl", "tls", "tls-ca", "tls-cert", "tls-key", "session-timeout"];
const USUAL_PORT: u16 = 9092;
/// As long as the library lets a member go without polling.
const LONGEST_SESSION: Duration = Duration::from_secs(300);

#[derive(Default)]
pub struct Address {
    /// With commas between them.
    pub brokers: String,
    pub topic: String,
    /// How long the group waits for a silent worker.
    pub session_timeout: Duration,
    /// The mechanism, the user and the password.
    sasl: Option<[String; 3]>,
    uses_tls: bool,
    ca: Option<PathBuf>,
    identity: Option<(PathBuf, PathBuf)>,
}

impl Address {
    /// Reads the config's files afresh.
    pub fn of(config: &SourceConfig) -> Result<Self> {
        let password = config.password.as_ref().and(Some(url::password(config, None, "")?)).flatten();
        url::read(config, |text| Self::parse(text, password, &config.folder))
    }

    fn parse(text: &str, password: Option<Vec<u8>>, folder: &Path) -> Result<Self, String> {
        let (head, rest) = text.split_at(text.find("://").map_or(0, |at| at + "://".len()));
        let (authority, tail) = rest.split_at(rest.find(['/', '?', '#']).unwrap_or(rest.len()));
        let (login, places) = authority.split_at(authority.rfind('@').map_or(0, |at| at + 1));
        let with_one = |place: &str| Parts::parse(&format!("{head}{login}{}{tail}", place.trim()), EXAMPLE);
        let mut each: Vec<Parts> = places.split(',').map(with_one).collect::<Result<_, _>>()?;
        let brokers: Vec<String> = each
            .iter()
            .map(broker)
            .collect::<Option<_>>()
            .ok_or_else(|| format!("must name each broker by its host and port, as in {EXAMPLE}"))?;
        let parts = each.swap_remove(0);
        if parts.database.is_empty() || !librdkafka::is_topic_name(&format!("{}.tables", parts.database)) {
            return Err(format!("must end in the one topic that the reader fills, as in {EXAMPLE}"));
        }
        let (brokers, topic, session_timeout) = (brokers.join(","), parts.database, Duration::from_secs(30));
        let mut address = Self { brokers, topic, session_timeout, ..Self::default() };
        let (mut mechanism, mut switch, mut certificate, mut key) = (None, None, None, None);
        for (name, value) in &parts.parameters {
            match name.as_str() {
                "sasl" => mechanism = Some(url::keyword(name, value, MECHANISMS, MECHANISMS)?),
                "tls" => switch = Some(url::keyword(name, value, ["true", "false"], [true, false])?),
                "tls-ca" => address.ca = Some(folder.join(value)),
                "tls-cert" => certificate = Some(folder.join(value)),
                "tls-key" => key = Some(folder.join(value)),
                "session-timeout" => {
                    let is_fit = |time: &Duration| (Duration::from_secs(1)..=LONGEST_SESSION).contains(time);
                    address.session_timeout = (humantime::parse_duration(value).ok().filter(is_fit))
                        .ok_or("has a `session-timeout` that is not from 1s to 5m")?;
                }
                _ => return Err(format!("has the unknown parameter `{name}`{}", did_you_mean(name, PARAMETERS))),
            }
        }
        if certificate.is_some() != key.is_some() {
            return Err("needs both `tls-cert` and `tls-key`, or neither".into());
        }
        address.identity = certificate.zip(key);
        let has_files = address.ca.is_some() || address.identity.is_some();
        if has_files && switch == Some(false) {
            return Err("has files for TLS, but `tls=false`".into());
        }
        address.uses_tls = switch.unwrap_or(has_files);
        address.sasl = sasl(mechanism, parts.user, password.or(parts.password))?;
        Ok(address)
    }

    pub fn tables_topic(&self) -> String {
        format!("{}.tables", self.topic)
    }

    /// For a consumer that commits nothing by itself, and never guesses an offset.
    pub fn client_config(&self, group: &str) -> Result<ClientConfig> {
        let mut config = librdkafka::config(&self.brokers, self.tls()?, self.sasl.as_ref());
        config
            .set("group.id", group)
            .set("enable.auto.commit", "false")
            .set("enable.auto.offset.store", "false")
            .set("auto.offset.reset", "error")
            .set("check.crcs", "true")
            .set("fetch.wait.max.ms", "100");
        Ok(config)
    }

    fn tls(&self) -> Result<Option<Tls<'_>>> {
        if !self.uses_tls {
            return Ok(None);
        }
        let system = || Ok(rustls_native_certs::load_native_certs().certs);
        let roots = self.ca.as_ref().map_or_else(system, |path| tls::certificates("CA", path))?;
        // This names a file that can't be read, which the library does not.
        let identity = self.identity.as_ref().map(|(certificate, key)| (&**certificate, &**key));
        tls::client_config(Demands { trusted: None, check_name: false, identity })?;
        Ok(Some(Tls { roots, identity: self.identity.as_ref() }))
    }
}

fn broker(Parts { host, port, .. }: &Parts) -> Option<String> {
    let is_name = !host.is_empty() && host.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.:".contains(&byte));
    let (open, close) = if host.contains(':') { ("[", "]") } else { ("", "") };
    is_name.then(|| format!("{open}{host}{close}:{}", port.unwrap_or(USUAL_PORT)))
}

fn sasl(mechanism: Option<&str>, user: String, password: Option<Vec<u8>>) -> Result<Option<[String; 3]>, String> {
    let password = String::from_utf8(password.unwrap_or_default()).map_err(|_| "has a password that is not UTF-8")?;
    let is_fit = |text: &String| !text.is_empty() && !text.contains('\0') && text.len() <= LONGEST_LOGIN / 2;
    match mechanism {
        None if user.is_empty() && password.is_empty() => Ok(None),
        None => Err(format!("has a login, so it needs `?sasl=` with one of {}", MECHANISMS.join(", "))),
        Some(mechanism) if is_fit(&user) && is_fit(&password) => Ok(Some([mechanism.into(), user, password])),
        Some(_) => Err("has `sasl`, so it needs a user and a password, each of at most 8 KiB and without a NUL".into()),
    }
}
