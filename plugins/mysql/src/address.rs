//! The config: a `mysql://` URL with the parameters of the `mysql` client, and where the bookkeeping is.

use tailrace_copy::{Config, Name};
use tailrace_sdk::mysql::Options;
use tailrace_sdk::{Description, Failure, Result, ServerUrl, did_you_mean};

use crate::sql::is_name;

const PARAMETERS: [&str; 6] = ["user", "password", "ssl-mode", "ssl-ca", "ssl-cert", "ssl-key"];
const MODES: [&str; 5] = ["disabled", "preferred", "required", "verify-ca", "verify-identity"];
const BOOKKEEPING: &str = "_tailrace";
/// For the bookkeeping, where the URL names none.
const OWN_DATABASE: &str = "tailrace";

pub struct Address {
    url: ServerUrl,
    mode: &'static str,
    authority: Option<String>,
    certificate: Option<String>,
    key: Option<String>,
    pub database: Option<String>,
    pub bookkeeping: Name,
}

impl Address {
    pub fn parse(config: &Config) -> Result<Self> {
        let fault = |what: &str| Failure::bad_config("url", what);
        let mut url = ServerUrl::parse("url", &config.url, &["mysql", "mariadb"], 3306)?;
        let (mut mode, mut authority, mut certificate, mut key) = (None, None, None, None);
        for (name, value) in std::mem::take(&mut url.parameters) {
            match name.replace('_', "-").as_str() {
                "user" => url.user = Some(value),
                "password" => url.password = Some(value),
                "ssl-mode" | "sslmode" => {
                    let known = MODES.into_iter().find(|mode| mode.eq_ignore_ascii_case(&value.replace('_', "-")));
                    let choices = "DISABLED, PREFERRED, REQUIRED, VERIFY_CA or VERIFY_IDENTITY";
                    mode = Some(known.ok_or_else(|| fault(&format!("has an `{name}` that is not {choices}")))?);
                }
                "ssl-ca" => authority = Some(value),
                "ssl-cert" => certificate = Some(value),
                "ssl-key" => key = Some(value),
                _ => {
                    let nearest = did_you_mean(&name, &PARAMETERS.map(String::from));
                    return Err(fault(&format!("has the unknown parameter `{name}`{nearest}")));
                }
            }
        }
        let mode = mode.unwrap_or(if authority.is_some() { "verify-ca" } else { "preferred" });
        if mode == "verify-ca" && authority.is_none() {
            return Err(fault("has `ssl-mode=VERIFY_CA`, which needs `ssl-ca`"));
        }
        if key.is_some() && certificate.is_none() {
            return Err(fault("has `ssl-key`, which needs `ssl-cert`"));
        }
        if url.user.is_none() {
            return Err(fault("names no user, as mysql://user:password@host:3306/database does"));
        }
        url.password = config.password.clone().or(url.password);
        let database = Some(url.path.clone()).filter(|name| !name.is_empty());
        let bookkeeping = bookkeeping(config.bookkeeping.as_deref().unwrap_or(BOOKKEEPING), database.as_deref())?;
        Ok(Self { url, mode, authority, key: key.or_else(|| certificate.clone()), certificate, database, bookkeeping })
    }

    pub fn place(&self) -> String {
        self.url.place()
    }

    pub fn state_needs(&self, needs: &Description) {
        needs.needs_net(&self.place());
        if self.authority.is_some() || self.certificate.is_some() {
            needs.needs_tls(self.authority.as_deref(), self.certificate.as_deref(), self.key.as_deref());
        }
    }

    pub fn options(&self) -> Options {
        let ServerUrl { host, port, user, password, .. } = &self.url;
        let [user, password] = [user, password].map(|part| part.as_deref().unwrap_or_default());
        let options = Options::new(host, *port, user, password);
        options.set_ssl_mode(self.mode);
        if let Some(database) = &self.database {
            options.set_database(database);
        }
        options
    }
}

fn bookkeeping(text: &str, database: Option<&str>) -> Result<Name> {
    let (schema, table) = text.split_once('.').unwrap_or((database.unwrap_or(OWN_DATABASE), text));
    if !is_name(schema) || !is_name(table) {
        return Err(Failure::bad_config(
            "bookkeeping",
            "must be `table` or `database.table`, each of 1 to 64 characters",
        ));
    }
    Ok(Name { schema: schema.into(), table: table.into() })
}
