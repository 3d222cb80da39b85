//! Connections. Catalog queries use tokio-postgres; the log and `COPY` use [`Wire`], which lends each message from
//! its read buffer. Both get their socket and TLS from `transport`.

mod inbox;
mod refusal;
mod tls;
mod transport;
mod url;
mod wire;

use std::sync::Arc;

pub use inbox::Inbox;
pub use refusal::{POOLER, Refusal};
use tokio_postgres::config::{SslMode, SslNegotiation};
use tokio_postgres::{Client, NoTls};
pub use wire::{Outbox, Wire};

use self::transport::{Established, Transport};
use self::url::Address;
use crate::config::SourceConfig;
use crate::error::{Error, Result};

/// The settings that fix every value's text, and lift the server's own time limits. They go in the start-up message,
/// where they outrank a role's or a database's defaults. `tailrace.direct` shows that they arrived.
const SETTINGS: &str = "-cDateStyle=ISO -cTimeZone=UTC -cIntervalStyle=iso_8601 -cbytea_output=hex \
    -cextra_float_digits=3 -clc_monetary=C -cstandard_conforming_strings=on -crow_security=off -cjit=off \
    -cmax_parallel_workers_per_gather=0 -cstatement_timeout=0 -clock_timeout=0 -carray_nulls=on \
    -cidle_in_transaction_session_timeout=0 -cwal_sender_timeout=60s -cclient_min_messages=error -ctailrace.direct=on";

/// The limits that only some versions have.
const LATE_SETTINGS: &str = "SELECT count(pg_catalog.set_config(name, '0', false)) FROM pg_catalog.pg_settings \
    WHERE name IN ('idle_session_timeout', 'transaction_timeout')";
/// Turns the server's conversion of text off; see [`Charset`](super::charset::Charset). A query connection's statements
/// are in UTF-8, so it does that only where the server has no conversion to offer.
const RAW_TEXT: &str = "SELECT pg_catalog.set_config('client_encoding', 'SQL_ASCII', false) \
    FROM pg_catalog.pg_database WHERE datname = pg_catalog.current_database() AND";
const IS_SINGLE_BYTE: &str = "pg_catalog.pg_encoding_max_length(encoding) = 1";
const IS_SQL_ASCII: &str = "encoding = 0";
const IS_DIRECT: &str = "SELECT pg_catalog.current_setting('tailrace.direct', true) IS NOT NULL";

/// The source's `host:port`, and its database.
pub fn locate(config: &SourceConfig) -> Result<(String, String)> {
    Address::resolve(config).map(|address| (address.to_string(), address.database))
}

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

    pub async fn client(&self) -> Result<Client> {
        let address = Address::resolve(&self.0)?;
        let mut config = tokio_postgres::Config::new();
        config.user(&address.user).dbname(&address.database).application_name(&address.application_name);
        config.options(format!("{} {SETTINGS} -csearch_path=pg_catalog", address.options));
        config.channel_binding(address.channel_binding);
        if let Some(password) = &address.password {
            config.password(password);
        }
        let log_in = |transport: Transport| {
            let mut config = config.clone();
            async move {
                let client = if transport.binding.is_some() {
                    config.ssl_mode(SslMode::Require).ssl_negotiation(SslNegotiation::Direct);
                    config
                        .connect_raw(transport, Established)
                        .await
                        .map(|(client, driver)| (client, tokio::spawn(driver)))
                } else {
                    config.ssl_mode(SslMode::Disable);
                    config.connect_raw(transport, NoTls).await.map(|(client, driver)| (client, tokio::spawn(driver)))
                };
                // The driver ends with the client, and its failure shows in the client's next call.
                let (client, _driver) = client?;
                client.batch_execute(LATE_SETTINGS).await?;
                let direct: bool = client.query_typed_one(IS_DIRECT, &[]).await?.try_get(0)?;
                if direct { Ok(client) } else { Err(Error::setup(POOLER).into()) }
            }
        };
        transport::connect(&address, log_in).await
    }

    pub async fn wire(&self, replication: bool) -> Result<Wire> {
        let address = &Address::resolve(&self.0)?;
        let log_in = |transport| async move {
            let mut wire =
                Wire::log_in(transport, address, &format!("{} {SETTINGS}", address.options), replication).await?;
            let condition = if replication { IS_SINGLE_BYTE } else { IS_SQL_ASCII };
            wire.query(&format!("{LATE_SETTINGS}; {RAW_TEXT} {condition}")).await?;
            Ok(wire)
        };
        transport::connect(address, log_in).await
    }
}
