//! What becomes of each logged statement.

use std::collections::BTreeSet;

use super::writes::mentions;
use super::{Place, Reader};
use crate::error::{Error, Result};
use crate::source::mysql::binlog::{Logged, Point};
use crate::source::mysql::catalog::Catalog;
use crate::source::mysql::charset::Charset;
use crate::source::mysql::ddl::{self, Body, Clause, Dialect, Existing, Parsed, Statement};
use crate::source::mysql::schema::{Name, Schema, Setting};

pub struct Read {
    pub statement: Statement,
    pub text: String,
    dialect: Dialect,
    thread: u32,
    server_collation: u16,
    /// The server logs some statements that failed after they had changed something.
    has_failed: bool,
}

impl Read {
    pub fn setting<'a>(&self, catalog: &'a Catalog, start: &Point) -> Setting<'a> {
        let server_charset = catalog.collations.charset_of(self.server_collation).unwrap_or_default();
        Setting { dialect: self.dialect, server_charset, order: start.order() }
    }
}

/// `None` for one that has not taken effect.
pub async fn read_statement(catalog: &Catalog, logged: &Logged<'_>) -> Result<Option<Read>> {
    let (query, session) = (&logged.query, logged.query.session(logged.dialect)?);
    let mut dialect = Dialect { wide_utf8: catalog.server.dialect.wide_utf8, ..session.dialect };
    // The server prints a `CREATE` itself for a query, a temporary model or a key that it adds. That is in UTF-8 and
    // with escapes, whatever the session's settings.
    let has = |part: &str| memchr::memmem::find(&query.text, part.as_bytes()).is_some();
    let is_printed = query.text.starts_with(b"CREATE ") && has(" (\n  ");
    let is_servers =
        is_printed && (logged.in_block || logged.uses_temporary || has("my_row_id") && has("/*!80023 INVISIBLE"));
    let charset = match session.client_collation == 0 || is_servers {
        true => Charset::UTF8,
        false => catalog.charset(catalog.collations.charset_of(session.client_collation)?).await?,
    };
    dialect.sql_mode &= if is_servers { !Dialect::NO_BACKSLASH_ESCAPES } else { u64::MAX };
    let text = charset.text(&query.text);
    let mut statement = ddl::parse(&text, &String::from_utf8_lossy(query.database), dialect);
    if let Statement::Create { body, temporary: false, .. } = &mut statement
        && is_servers
        && (logged.uses_temporary && !logged.in_block || dialect.has(Dialect::NO_TABLE_OPTIONS) && leaves_charset(body))
    {
        *body = Err("the server has logged it without its character set".into());
    }
    let (thread, server_collation, mut has_failed) = (query.thread, session.server_collation, query.error != 0);
    // MariaDB's `CREATE OR REPLACE` got as far as the drop.
    if let (Statement::Create { name, temporary: false, .. }, true) = (&statement, has_failed) {
        (statement, has_failed) = (Statement::Drop { names: vec![name.clone()], temporary: false }, false);
    }
    Ok((!session.is_tentative).then_some(Read { statement, text, dialect, thread, server_collation, has_failed }))
}

/// Whether some column takes the table's character set.
fn leaves_charset(body: &Parsed<Body>) -> bool {
    let leaves = |clause: &Clause| match clause {
        Clause::Column { new, .. } => new.column.form.has_charset() && new.column.form.charset.is_empty(),
        _ => false,
    };
    matches!(body, Ok(Body::Clauses(clauses)) if clauses.iter().any(leaves))
}

impl Reader {
    /// A statement counts as one change, so that a restart inside its transaction does not follow it twice.
    pub(super) async fn statement(&mut self, logged: &Logged<'_>, place: Place<'_>) -> Result<()> {
        if !self.log.outlet.next_change() {
            return Ok(());
        }
        let catalog = self.log.access.catalog.clone();
        let unreadable = |fault: Error| fault.within(format!("can't read the statement at {}", place.start));
        let Some(mut read) = read_statement(&catalog, logged).await.map_err(unreadable)? else { return Ok(()) };
        let mut temporary = self.log.record.temporary.clone();
        read.set_aside_temporary(&self.log.schema, &mut temporary);
        if temporary != self.log.record.temporary {
            self.log.record_mut().temporary = temporary;
        }
        self.interpret(&mut read, place).await?;
        self.writes.refuse(&self.log, &read, place).await?;

        let setting = read.setting(&catalog, place.start);
        self.log.outlet.statement = Some(read.text.into());
        for effect in self.log.schema.follow(&read.statement, setting) {
            self.routes.clear();
            if effect.names().iter().any(|name| name.is_in(&self.log.selection)) {
                self.prepared.note(&effect);
            }
            self.log.apply(effect, place)?;
        }
        self.log.outlet.pass_statement();
        self.log.date_changes();
        Ok(())
    }

    /// Settles what a statement did, where its text alone does not tell.
    async fn interpret(&mut self, read: &mut Read, place: Place<'_>) -> Result<()> {
        let log = &mut self.log;
        match &mut read.statement {
            // This is how the server tells that a restart has emptied such a table.
            Statement::Write { targets, deletes_all: true } => {
                let is_in_memory = |name: &Name| {
                    log.schema.definition(&log.schema.fold(name)).is_some_and(|table| table.engine == "memory")
                };
                if let Some(name) = targets.pop_if(|name| is_in_memory(name)) {
                    read.statement = Statement::Truncate(name);
                }
            }

            // The audit finds out which of them are gone.
            Statement::Drop { names, .. } if read.has_failed => {
                names.drain(..).for_each(|name| log.audit.reopen(log.schema.fold(&name)));
            }
            Statement::Create { name, temporary: false, existing: Existing::Keep, body } => {
                let is_new = log.schema.entry(&log.schema.fold(name)).is_none();
                if is_new && !log.access.catalog.sees_all_of(&name.database).await? {
                    *body = Err("it may have existed out of the account's sight".into());
                }
            }
            Statement::Unreadable(reason) => {
                let text = read.text.to_lowercase();
                if let Some(table) = log.find_captured(|name| mentions(&text, name)) {
                    return Err(place.unknowable(&table, format!("a statement that names it can't be read: {reason}")));
                }
            }
            _ => {}
        }
        Ok(())
    }
}

impl Read {
    pub fn may_hide_a_change_to(&self, name: &Name) -> bool {
        matches!(self.statement, Statement::Unreadable(_)) && mentions(&self.text.to_lowercase(), name)
    }

    /// Takes a session's temporary tables out of its statement, and keeps `own` up to date with them.
    pub fn set_aside_temporary(&mut self, schema: &Schema, own: &mut BTreeSet<(u32, Name)>) {
        let Self { statement, thread, .. } = self;
        let key = |name: &Name| (*thread, schema.fold(name));
        match statement {
            Statement::Create { name, temporary: true, .. } => drop(own.insert(key(name))),
            Statement::Create { body, .. } if matches!(&*body, Ok(Body::Like(model)) if own.contains(&key(model))) => {
                *body = Err("it is like a temporary table".into());
            }
            Statement::Drop { names, temporary: true } => names.iter().for_each(|name| _ = own.remove(&key(name))),
            Statement::Write { targets, .. } => targets.retain(|name| !own.contains(&key(name))),
            Statement::Rename(pairs) => pairs.retain(|(from, to)| !(own.remove(&key(from)) && own.insert(key(to)))),
            Statement::Truncate(name) if own.contains(&key(name)) => *statement = Statement::Harmless,
            Statement::Alter { name, clauses } if own.remove(&key(name)) => {
                let renamed =
                    |clause: &Clause| if let Clause::RenameTo(name) = clause { Some(key(name)) } else { None };
                own.insert(clauses.iter().flatten().find_map(renamed).unwrap_or_else(|| key(name)));
                *statement = Statement::Harmless;
            }
            _ => {}
        }
    }
}
