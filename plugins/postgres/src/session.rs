//! One session, with its open transaction and the chunks of rows that it has not confirmed yet.

use fallible_iterator::FallibleIterator;
use postgres_protocol::escape::escape_literal;
use postgres_protocol::message::backend::Message;
use postgres_protocol::message::frontend;
use tailrace_copy::{Verdict, joined};
use tailrace_sdk::{Failure, Level, Result, log};

use crate::address::Address;
use crate::fault::{Answer, ServerError};
use crate::wire::Wire;
use crate::{login, messages};

const PIECE_BYTES: usize = 1 << 20;
/// Of the buffer for what is sent, after a large row.
const KEPT_BYTES: usize = 8 << 20;
const LOCK_NOT_AVAILABLE: &str = "55P03";

/// Whatever the server's own settings are. A server passes over those that it lacks.
const SETTINGS: [(&str, &str); 21] = [
    ("DateStyle", "ISO"),
    ("IntervalStyle", "iso_8601"),
    ("TimeZone", "UTC"),
    ("array_nulls", "on"),
    ("bytea_output", "hex"),
    ("extra_float_digits", "3"),
    ("lc_monetary", "C"),
    ("xmloption", "content"),
    ("client_min_messages", "error"),
    ("default_transaction_isolation", "read committed"),
    ("exit_on_error", "off"),
    // A policy then gives an error, where it would hide rows.
    ("row_security", "off"),
    ("idle_in_transaction_session_timeout", "0"),
    ("idle_session_timeout", "0"),
    ("lock_timeout", "0"),
    ("statement_timeout", "0"),
    ("transaction_timeout", "0"),
    // A set of keys is looked up in the index, whatever the statistics of a growing table say.
    ("enable_hashjoin", "off"),
    ("enable_mergejoin", "off"),
    ("enable_seqscan", "off"),
    ("jit", "off"),
];

pub type Row = Vec<Option<String>>;

pub struct Session {
    wire: Wire,
    out: Vec<u8>,
    is_in_transaction: bool,
    unconfirmed: usize,
    /// A query's answer has not been read to its end.
    is_reading: bool,
}

impl Session {
    pub fn open(address: &Address) -> Result<Self> {
        let wire = login::connect(address)?;
        let mut session = Self { wire, out: Vec::new(), is_in_transaction: false, unconfirmed: 0, is_reading: false };
        let settings = joined(SETTINGS, ", ", |(name, value)| format!("('{name}', '{value}')"));
        session.value(&format!(
            "SELECT set_config(name, value, false) FROM (VALUES {settings}) wanted (name, value)
                WHERE current_setting(name, true) <> value;
            SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'"
        ))?;
        Ok(session)
    }

    /// The server may not have noticed yet that an earlier instance is gone, as after a machine's crash.
    pub fn claim(&mut self, owner: &str) -> Result<()> {
        let key = format!("hashtextextended('tailrace ' || {}, 0)", escape_literal(owner));
        let lock = format!("SET LOCAL lock_timeout = '5s'; SELECT pg_advisory_lock({key})");
        if self.ask(&lock)?.is_err_and(|error| error.code == LOCK_NOT_AVAILABLE) {
            log(Level::Warn, &format!("another session still writes as `{owner}`, and is ended"));
            self.value(&format!(
                "SELECT pg_terminate_backend(pid) FROM pg_locks JOIN pg_database ON pg_database.oid = database
                WHERE datname = current_database() AND locktype = 'advisory' AND objsubid = 1 AND granted
                    AND (classid::int8 << 32 | objid::int8) = {key}"
            ))?;
        }
        self.value(&lock)?;
        // As for a subscription, triggers and foreign keys then rest. Not every role may set this.
        if self.ask("SET session_replication_role = replica")?.is_err() {
            log(Level::Debug, "this role may not set session_replication_role, so triggers and foreign keys act");
        }
        // Two sinks may be about to create the same bookkeeping.
        self.begin()?;
        self.value("SELECT pg_advisory_xact_lock(hashtextextended('tailrace', 0))").map(drop)
    }

    pub fn begin(&mut self) -> Result<()> {
        if !std::mem::replace(&mut self.is_in_transaction, true) {
            self.value("BEGIN")?;
        }
        Ok(())
    }

    pub fn commit(&mut self) -> Result<()> {
        if std::mem::take(&mut self.is_in_transaction) {
            self.value("COMMIT")?;
        }
        Ok(())
    }

    /// The first value that some statements give.
    pub fn value(&mut self, sql: &str) -> Result<Option<String>> {
        self.ask(sql)?.map_err(|error| error.into_failure(&self.wire.place))
    }

    /// Like [`Self::value`], but the transaction goes on after an error.
    pub fn attempt(&mut self, sql: &str) -> Answer<Option<String>> {
        self.begin()?;
        let answer = self.ask(&format!("SAVEPOINT step; {sql}; RELEASE step"))?;
        if answer.is_err() {
            self.undo_step()?;
        }
        Ok(answer)
    }

    fn undo_step(&mut self) -> Result<()> {
        self.value("ROLLBACK TO step; RELEASE step").map(drop)
    }

    fn ask(&mut self, sql: &str) -> Answer<Option<String>> {
        self.start(sql)?;
        let rows = self.receive(usize::MAX)?;
        Ok(rows.map(|rows| rows.into_iter().flatten().next().flatten()))
    }

    pub fn start(&mut self, sql: &str) -> Result<()> {
        while !self.more_rows()?.is_empty() {}
        self.is_reading = true;
        self.wire.send(|out| frontend::query(sql, out))
    }

    pub fn more_rows(&mut self) -> Result<Vec<Row>> {
        if !self.is_reading {
            return Ok(Vec::new());
        }
        self.receive(PIECE_BYTES)?.map_err(|error| error.into_failure(&self.wire.place))
    }

    /// Reads to the end of an answer, or until it has about so many bytes of rows.
    fn receive(&mut self, mut bytes: usize) -> Answer<Vec<Row>> {
        let (mut rows, mut fault) = (Vec::new(), None::<ServerError>);
        while bytes > 0 {
            match self.wire.receive()? {
                Err(error) if error.is_fatal => return Err(error.into_failure(&self.wire.place)),
                Err(error) => fault = fault.or(Some(error)),
                Ok(Message::DataRow(row)) => {
                    let text = |range| String::from_utf8_lossy(&row.buffer()[range]).into_owned();
                    rows.push(row.ranges().map(|range| Ok(range.map(text))).collect()?);
                    bytes = bytes.saturating_sub(row.buffer().len() + size_of::<Row>());
                }
                Ok(Message::ReadyForQuery(_)) => (self.is_reading, bytes) = (false, 0),
                Ok(_) => {}
            }
        }
        Ok(fault.map_or(Ok(rows), Err))
    }

    /// Sends what `write` gives under a savepoint, without waiting. After an error the server passes over the rest, and
    /// refuses every later chunk.
    pub fn send(&mut self, write: impl FnOnce(&mut Vec<u8>) -> Verdict) -> Result<Verdict> {
        self.out.clear();
        if !self.is_in_transaction {
            messages::plain("BEGIN", &mut self.out);
        }
        messages::plain("SAVEPOINT step", &mut self.out);
        if let Err(refusal) = write(&mut self.out) {
            return Ok(Err(refusal));
        }
        messages::plain("RELEASE step", &mut self.out);
        messages::sync(&mut self.out);
        (self.is_in_transaction, self.unconfirmed) = (true, self.unconfirmed + 1);
        self.wire.write(&self.out)?;
        self.out.clear();
        self.out.shrink_to(KEPT_BYTES);
        Ok(Ok(()))
    }

    pub fn confirm(&mut self) -> Result<Verdict> {
        self.unconfirmed -= 1;
        let Err(error) = self.receive(usize::MAX)? else { return Ok(Ok(())) };
        // The next instance makes again what someone has dropped.
        if error.is_among(&["42P01", "42703", "3F000"]) {
            return Err(Failure::BufferLost(format!("{}: {}", self.wire.place, error.message)));
        }
        if !error.is_about_a_row() {
            return Err(error.into_failure(&self.wire.place));
        }
        for _ in 0..std::mem::take(&mut self.unconfirmed) {
            self.receive(usize::MAX)?.ok();
        }
        self.undo_step()?;
        Ok(Err(error.into_refusal()))
    }
}
