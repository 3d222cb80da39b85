//! The one session, set up so that nothing depends on the server's defaults.

use tailrace_sdk::mysql::{self, Reply};
use tailrace_sdk::{Failure, Level, Result, log};

use crate::address::Address;
use crate::fault::{Fault, UNKNOWN_DATABASE};
use crate::server::Server;
use crate::sql;

const LENIENT: &str = "NO_AUTO_VALUE_ON_ZERO,ALLOW_INVALID_DATES,NO_ENGINE_SUBSTITUTION";
/// None of these takes a privilege. A change that waits for a table holds up its readers, so it soon gives up.
const SETTINGS: &str = "time_zone = '+00:00', autocommit = 1, completion_type = 'NO_CHAIN', foreign_key_checks = 0, \
    unique_checks = 1, sql_notes = 1, sql_safe_updates = 0, sql_auto_is_null = 0, sql_big_selects = 1, \
    sql_select_limit = 18446744073709551615, sql_quote_show_create = 1, max_sort_length = 4096, \
    lock_wait_timeout = 20, innodb_lock_wait_timeout = 20, wait_timeout = 2147483, net_write_timeout = 3600";
/// How long an earlier session gets to end by itself, and then to roll back.
const CLAIM_SECONDS: u32 = 5;

pub struct Connection {
    client: mysql::Connection,
    pub place: String,
    pub server: Server,
}

impl Connection {
    pub fn open(address: &Address) -> Result<Self> {
        let place = address.place();
        let client = mysql::Connection::open(&address.options()).map_err(|error| match Fault::from(error) {
            Fault { code: UNKNOWN_DATABASE, .. } => {
                Failure::bad_config("url", format!("names a database that {place} lacks; create it"))
            }
            fault => fault.failure(&format!("connect to {place}")),
        })?;
        let mut connection = Self { client, place, server: Server::default() };
        connection.set_up().map(|()| connection)
    }

    fn set_up(&mut self) -> Result<()> {
        self.run(&format!("SET {}, {SETTINGS}", mode(true)))?;
        let [version, folding, packet, has_plain_timestamps] = self.row(
            "SELECT VERSION(), @@lower_case_table_names, @@max_allowed_packet, @@explicit_defaults_for_timestamp + 0",
        )?;
        self.server = Server::new(&version, folding != "0", packet.parse()?);
        self.run(match self.server.is_mariadb {
            // Or it would refuse a table whose longest possible row is too long, and not just such a row.
            true => "SET max_statement_time = 0, innodb_strict_mode = 0",
            false => "SET max_execution_time = 0, range_optimizer_max_mem_size = 0",
        })?;
        // Or a key's `timestamp` would be set to the time of each update.
        if has_plain_timestamps == "0" { self.run("SET explicit_defaults_for_timestamp = 1") } else { Ok(()) }
    }

    /// Takes a lock that the server frees only once the session's transaction is over, and starts to write.
    pub fn claim(&self, owner: &str) -> Result<()> {
        let lock = lock_name(owner);
        let take = || self.row(&format!("SELECT GET_LOCK({lock}, {CLAIM_SECONDS})")).map(|[taken]| taken == "1");
        if !take()? {
            self.end_holder(&lock)?;
            if !take()? {
                return Err(Failure::BufferLost(format!("an earlier session on {} has not ended yet", self.place)));
            }
        }
        // Locks on gaps would make sinks wait for each other, but a log of statements needs them.
        if self.rows("SHOW VARIABLES LIKE 'binlog_format'")?.iter().flatten().all(|word| word != "STATEMENT") {
            self.run("SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED")?;
        }
        self.run("SET autocommit = 0")
    }

    pub fn lock(&self, name: &str) -> Result<()> {
        match self.row(&format!("SELECT GET_LOCK({}, 20)", lock_name(name)))? {
            [taken] if taken == "1" => Ok(()),
            _ => Err(Failure::BufferLost(format!("another worker is still changing a table on {}", self.place))),
        }
    }

    pub fn unlock(&self, name: &str) -> Result<()> {
        self.run(&format!("DO RELEASE_LOCK({})", lock_name(name)))
    }

    /// The server may never learn that a session's client is gone. One that alters a table is left to finish, since a
    /// long change would otherwise start over for ever.
    fn end_holder(&self, lock: &str) -> Result<()> {
        let [holder] = self.row(&format!("SELECT IS_USED_LOCK({lock})"))?;
        let Ok(id) = holder.parse::<u64>() else { return Ok(()) };
        let altering = format!("SELECT 1 FROM information_schema.processlist WHERE id = {id} AND info LIKE 'ALTER %'");
        if !self.rows(&altering)?.is_empty() {
            return Err(Failure::BufferLost(format!("session {id} on {} is still altering a table", self.place)));
        }
        log(Level::Warn, &format!("ending session {id} on {}, which an earlier run has left", self.place));
        // It may have ended just now, or be another user's. The lock tells.
        self.query(format!("KILL {id}")).ok();
        Ok(())
    }

    pub fn query(&self, sql: impl AsRef<[u8]>) -> std::result::Result<Reply, Fault> {
        self.client.query(sql.as_ref()).map_err(Fault::from)
    }

    pub fn more(&self) -> std::result::Result<Reply, Fault> {
        self.client.more().map_err(Fault::from)
    }

    pub fn run(&self, sql: &str) -> Result<()> {
        self.rows(sql).map(drop)
    }

    /// A whole answer as text, in which null is empty.
    pub fn try_rows(&self, sql: &str) -> std::result::Result<Vec<Vec<String>>, Fault> {
        let text = |value: Option<Vec<u8>>| String::from_utf8_lossy(&value.unwrap_or_default()).into_owned();
        let (mut rows, mut reply) = (Vec::new(), self.query(sql)?);
        loop {
            rows.extend(reply.rows.into_iter().map(|row| row.into_iter().map(text).collect()));
            if !reply.has_more {
                return Ok(rows);
            }
            reply = self.more()?;
        }
    }

    pub fn rows(&self, sql: &str) -> Result<Vec<Vec<String>>> {
        self.try_rows(sql).map_err(|fault| fault.failure(&format!("use {}", self.place)))
    }

    fn row<const N: usize>(&self, sql: &str) -> Result<[String; N]> {
        let row = self.rows(sql)?.pop().and_then(|row| row.try_into().ok());
        row.ok_or_else(|| Failure::Fatal(format!("{} gave an odd answer to `{sql}`", self.place)))
    }

    /// Those of the last statement. The server lists only the first so many.
    pub fn warnings(&self) -> Result<Vec<Fault>> {
        let warning = |row: Vec<String>| {
            let [_, code, message] = row.try_into().ok()?;
            Some(Fault { code: code.parse().ok()?, message, is_lasting: true })
        };
        Ok(self.rows("SHOW WARNINGS")?.into_iter().filter_map(warning).collect())
    }

    /// Meanwhile a value that does not fit is altered with a warning.
    pub fn leniently<T>(&self, task: impl FnOnce() -> Result<T>) -> Result<T> {
        self.run(&format!("SET {}", mode(false)))?;
        let outcome = task()?;
        self.run(&format!("SET {}", mode(true))).map(|()| outcome)
    }
}

/// An expression, since a lock's name can have only 64 characters.
fn lock_name(name: &str) -> String {
    format!("CONCAT('tailrace ', LEFT(SHA2({}, 256), 48))", sql::string(name))
}

fn mode(is_strict: bool) -> String {
    format!("sql_mode = '{LENIENT}{}'", if is_strict { ",STRICT_ALL_TABLES" } else { "" })
}
