//! One connection. Rows are read from the socket only as the plugin asks for them, so an answer of any size takes the
//! memory of one part.

use futures_util::FutureExt;
use mysql_async::prelude::Queryable;
use mysql_async::{Conn, QueryResult, TextProtocol, Value};

use super::bindings::tailrace::mysql::client::Reply;
use super::fault::Fault;
use crate::mysql_client::{self, LONGEST_OPEN_PASSWORD, SslMode};
use crate::plugin::bindings::net::TlsCheck;
use crate::plugin::budget::Charge;
use crate::plugin::net::CONNECT_TIMEOUT;
use crate::plugin::trust::Trust;

const PART: usize = 1 << 20;
const WRONG_PASSWORD: u16 = 1045;

#[derive(Clone)]
pub struct Login {
    pub host: String,
    pub port: u16,
    pub user: String,
    pub password: String,
    pub database: Option<String>,
    pub ssl_mode: SslMode,
}

impl Login {
    async fn connect(&self, trust: &Trust, secure: bool) -> Result<Conn, Fault> {
        let Self { host, port, user, password, database, ssl_mode } = self;
        let is_private = *ssl_mode >= SslMode::Required;
        let mut options = mysql_client::options(host, *port, user, password, is_private).db_name(database.clone());
        if secure {
            let check = match ssl_mode {
                SslMode::VerifyIdentity => TlsCheck::IssuerAndName,
                SslMode::VerifyCa => TlsCheck::Issuer,
                _ => TlsCheck::Nothing,
            };
            let demands = trust.demands(check).map_err(Fault::lasting)?;
            options = options.ssl_opts(mysql_client::ssl_options(demands).map_err(Fault::lasting)?);
        } else if password.len() > LONGEST_OPEN_PASSWORD {
            return Err(Fault::lasting(format!("a password of over {LONGEST_OPEN_PASSWORD} bytes needs TLS")));
        }
        match Conn::new(options.clone()).await.map_err(Fault::from) {
            // The library spoils one ed25519 challenge in 256.
            Err(fault) if fault.code == WRONG_PASSWORD => Ok(Conn::new(options).await?),
            outcome => outcome,
        }
    }
}

pub struct Session {
    /// `None` after a fault that was not the server's answer.
    conn: Option<Conn>,
    _counted: Charge,
}

impl Session {
    pub async fn open(login: &Login, trust: &Trust, counted: Charge) -> Result<Self, Fault> {
        let open = async {
            let conn = match login.connect(trust, login.ssl_mode > SslMode::Disabled).await {
                Err(fault) if fault.lacks_tls && login.ssl_mode == SslMode::Preferred => {
                    login.connect(trust, false).await?
                }
                outcome => outcome?,
            };
            let mut session = Self { conn: Some(conn), _counted: counted };
            // A server can be set to ignore the character set of the handshake.
            session.reply(Some("SET NAMES utf8mb4".into())).await?;
            Ok::<_, Fault>(session)
        };
        let silent = |_| Fault::passing(format!("no answer within {} s", CONNECT_TIMEOUT.as_secs()));
        tokio::time::timeout(CONNECT_TIMEOUT, open).await.map_err(silent)?
    }

    /// The first part of a statement's answer, or without a statement the next part.
    pub async fn reply(&mut self, sql: Option<Vec<u8>>) -> Result<Reply, Fault> {
        let conn = self.conn.as_mut().ok_or_else(|| Fault::passing("the connection has failed before"))?;
        let reply = read_part(conn, sql).await.map_err(Fault::from);
        if reply.as_ref().is_err_and(|fault| fault.code == 0) {
            self.hang_up();
        }
        reply
    }

    /// A dropped `Conn` would first read all the rest of its answer. One whose `disconnect` has begun just closes its
    /// socket, and the server rolls back.
    fn hang_up(&mut self) {
        if let Some(conn) = self.conn.take() {
            conn.disconnect().now_or_never();
        }
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.hang_up();
    }
}

async fn read_part(conn: &mut Conn, sql: Option<Vec<u8>>) -> mysql_async::Result<Reply> {
    // The connection itself knows how far its answer has been read.
    let mut answer = match sql {
        Some(sql) => conn.query_iter(sql).await?,
        None => QueryResult::<TextProtocol>::new(conn),
    };
    let (mut rows, mut size) = (Vec::new(), 0);
    while let Some(row) = answer.next().await? {
        let text = |value| if let Some(Value::Bytes(bytes)) = value { Some(bytes) } else { None };
        let row: Vec<Option<Vec<u8>>> = row.unwrap_raw().into_iter().map(text).collect();
        size += size_of_val(row.as_slice()) + row.iter().flatten().map(Vec::len).sum::<usize>();
        rows.push(row);
        if size >= PART {
            return Ok(Reply { rows, has_more: true, warnings: 0 });
        }
    }
    let warnings = answer.warnings();
    // A procedure has further answers, which may hold its error.
    answer.drop_result().await?;
    Ok(Reply { rows, has_more: false, warnings })
}
