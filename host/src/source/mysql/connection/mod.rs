//! Connections. Queries use mysql_async. The log and a snapshot's rows use [`Wire`], on the same library's packets:
//! its own stream inflates a compressed transaction whole in memory, drops it in silence if that fails, and panics on
//! an event that is cut short.

mod login;
mod refusal;
mod url;
mod wire;

use std::sync::Arc;
use std::time::Duration;

pub use login::bytes;
use mysql_async::prelude::Queryable;
use mysql_async::{Conn, OptsBuilder};
pub use refusal::{Refusal, lost, silent};
use rustls::pki_types::CertificateDer;
pub use wire::{Packet, Wire, checked, is_end};

use self::url::Address;
use crate::config::SourceConfig;
use crate::error::{Error, Result};
use crate::mysql_client::{self, LONGEST_OPEN_PASSWORD, SslMode};
use crate::tls;

pub const SILENCE: Duration = Duration::from_secs(15);

/// The settings that fix what queries mean and give, with text as it is stored, and lift the server's own time limits.
/// A sink may stall for long, but a wait for a lock holds the stream up.
const SETTINGS: &str = "SET NAMES utf8mb4, character_set_results = binary, \
    sql_mode = 'ALLOW_INVALID_DATES', time_zone = '+00:00', autocommit = 1, \
    sql_quote_show_create = 1, sql_select_limit = 18446744073709551615, sql_big_selects = 1, sql_buffer_result = 0, \
    completion_type = 0, wait_timeout = 2147483, net_write_timeout = 2147483, lock_wait_timeout = 1, \
    innodb_lock_wait_timeout = 1 /*!50708 , max_execution_time = 0 */ \
    /*!80030 , show_gipk_in_create_table_and_information_schema = 1 */ \
    /*M!100304 , max_statement_time = 0, idle_transaction_timeout = 0, idle_readonly_transaction_timeout = 0 */";

/// A row of a query's answer, as text. A null is empty.
pub type Row = Vec<String>;

/// Opens connections to the source, reading the URL's and the password's files afresh each time.
#[derive(Clone)]
pub struct Connector(Arc<SourceConfig>);

impl Connector {
    pub fn new(config: &SourceConfig) -> Result<Self> {
        Address::resolve(config)?;
        Ok(Self(Arc::new(config.clone())))
    }

    pub fn place(&self) -> Result<String> {
        Ok(Address::resolve(&self.0)?.to_string())
    }

    pub fn database(&self) -> Result<Option<String>> {
        Ok(Address::resolve(&self.0)?.database)
    }

    pub async fn client(&self) -> Result<Conn> {
        let address = &Address::resolve(&self.0)?;
        connect(address, |secure| async move {
            let mut client = match Conn::new(options(address, secure)?).await.map_err(Refusal::from) {
                // The library spoils one ed25519 challenge in 256, so a password that works on the other path is tried
                // again.
                Err(refusal) if refusal.code == Refusal::WRONG_PASSWORD => {
                    login::log_in(address, secure).await?.hang_up().await;
                    Conn::new(options(address, secure)?).await?
                }
                client => client?,
            };
            client.query_drop(SETTINGS).await?;
            Ok(client)
        })
        .await
    }

    pub async fn wire(&self) -> Result<Wire> {
        let address = &Address::resolve(&self.0)?;
        connect(address, |secure| async move {
            let mut wire = login::log_in(address, secure).await?;
            wire.query(SETTINGS).await?;
            Ok(wire)
        })
        .await
    }
}

/// The source's `host:port`, and the database in its URL, or nothing.
pub fn locate(config: &SourceConfig) -> Result<(String, String)> {
    Address::resolve(config).map(|address| (address.to_string(), address.database.unwrap_or_default()))
}

/// Logs in with TLS, or without it where `ssl-mode` allows.
async fn connect<T, F>(address: &Address, log_in: impl Fn(bool) -> F) -> Result<T>
where
    F: Future<Output = Result<T, Refusal>>,
{
    let log_in = async |secure: bool| match secure
        || address.socket.is_some()
        || address.password.len() <= LONGEST_OPEN_PASSWORD
    {
        true => log_in(secure).await,
        false => Err(Error::setup(format!("a password of over {LONGEST_OPEN_PASSWORD} bytes needs TLS")).into()),
    };
    let attempts = async {
        match log_in(address.ssl_mode > SslMode::Disabled).await {
            Err(first) if first.code == Refusal::NO_TLS && address.ssl_mode == SslMode::Preferred => {
                log_in(false).await
            }
            outcome => outcome,
        }
    };
    let seconds = address.connect_timeout.as_secs();
    let silent = |_| Err(Error::transient(format!("no answer within {seconds} s; check the host and the port")).into());
    let outcome = tokio::time::timeout(address.connect_timeout, attempts).await.unwrap_or_else(silent);
    outcome.map_err(|refusal| {
        let (may_lack_account, mut error) = (refusal.may_lack_account(), refusal.error);
        if may_lack_account {
            let creation = format!("CREATE USER {} IDENTIFIED BY '…';", super::sql::identifier(&address.user));
            error = error.followed_by(&format!("Check the password; or if there is no such account, run: {creation}"));
        }
        let cause = error.message.trim_start_matches(&lost("").message);
        Error { message: format!("can't connect to MySQL at {address}: {cause}"), ..error }
    })
}

/// The issuers that the server's certificate must come from, if it is checked.
fn trusted(address: &Address) -> Result<Option<Vec<CertificateDer<'static>>>> {
    match &address.authority {
        _ if address.ssl_mode < SslMode::VerifyCa => Ok(None),
        Some(file) => tls::certificates("`ssl-ca`", file).map(Some),
        None => Ok(Some(rustls_native_certs::load_native_certs().certs)),
    }
}

fn options(address: &Address, secure: bool) -> Result<OptsBuilder> {
    let Address { host, port, user, password, .. } = address;
    let options = mysql_client::options(host, *port, user, password, address.is_private())
        .socket(address.socket.as_ref().map(|path| path.to_string_lossy()));
    if !secure {
        return Ok(options);
    }
    let check_name = address.ssl_mode == SslMode::VerifyIdentity;
    let demands = tls::Demands { trusted: trusted(address)?, check_name, identity: address.identity() };
    Ok(options.ssl_opts(mysql_client::ssl_options(demands)?))
}
