//! Applies work to the open transaction: all of it, or after a refusal none.

mod keyless;

use tailrace_copy::{Action, Refusal, Source, Table, Verdict, Work, joined};
use tailrace_sdk::{Cell, Failure, Result};

use crate::connection::Connection;
use crate::fault::Fault;
use crate::slot::{Form, Slot, write_any_match, write_row_match};
use crate::sql::{self, Statement};

/// Of values. A larger statement is no quicker.
const STATEMENT_BYTES: usize = 1 << 20;
const KEYS_A_DELETE: usize = 1000;
/// Each row is looked for among all of its statement's.
const ROWS_AN_UPDATE: usize = 64;

enum Stop {
    Refused(Refusal),
    Failed(Failure),
}

impl From<Refusal> for Stop {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

impl From<Failure> for Stop {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

type Outcome<T = ()> = std::result::Result<T, Stop>;
type Rows<'a> = [&'a [Cell<'a>]];
type Answer = Vec<Vec<Option<Vec<u8>>>>;

pub fn apply(connection: &Connection, source: Source, work: &[Work]) -> Result<Verdict> {
    connection.run("SAVEPOINT chunk")?;
    let apply = |work: &Work| {
        let (table, slots) = (work.table, Slot::all(work.fields(), source));
        let applier = Applier { connection, table, name: sql::table(&table.name), slots };
        applier.apply(work.action, &work.rows().collect::<Vec<_>>())
    };
    match work.iter().try_for_each(apply) {
        Ok(()) => Ok(Ok(())),
        Err(Stop::Refused(refusal)) => connection.run("ROLLBACK TO SAVEPOINT chunk").map(|()| Err(refusal)),
        Err(Stop::Failed(failure)) => Err(failure),
    }
}

struct Applier<'a> {
    connection: &'a Connection,
    table: &'a Table,
    /// In quotes.
    name: String,
    slots: Vec<Slot<'a>>,
}

impl Applier<'_> {
    fn apply(&self, action: Action, rows: &Rows) -> Outcome {
        match action {
            // `TRUNCATE` would commit.
            Action::Truncate => self.run(&self.start("DELETE FROM ", ""), 0).map(drop),
            Action::Delete if self.table.key.is_empty() => self.delete_equal(rows),
            Action::Delete => self.in_statements(rows, KEYS_A_DELETE, |out, rows| {
                write_any_match(out.push("DELETE FROM ").push(&self.name).push(" WHERE "), &self.slots, rows)
                    .map(|()| 0)
            }),
            Action::Insert => self.insert(rows, ""),
            Action::Upsert => self.insert(rows, &self.on_duplicate()),
            Action::Update => self.update(rows),
            Action::Move => rows.iter().try_for_each(|row| self.move_row(row)),
        }
    }

    fn start(&self, before: &str, after: &str) -> Statement {
        Statement(format!("{before}{}{after}", self.name).into_bytes())
    }

    fn insert(&self, rows: &Rows, ending: &str) -> Outcome {
        let head =
            format!("INSERT INTO {} ({}) VALUES ", self.name, joined(&self.slots, ",", |slot| slot.name.clone()));
        self.in_statements(rows, usize::MAX, |out, rows| {
            let mut blanks = 0;
            out.push(&head);
            for (number, row) in rows.iter().enumerate() {
                out.separate(number, ",").push("(");
                for (at, (slot, &cell)) in self.slots.iter().zip(*row).enumerate() {
                    slot.write(out.separate(at, ","), cell)?;
                    blanks += usize::from(slot.is_blank(cell));
                }
                out.push(")");
            }
            out.push(ending);
            Ok(blanks)
        })
    }

    /// The server updates the row that it meets in any unique index. Unless that row has the new one's key, the first
    /// assignment overflows, and so fails the statement.
    fn on_duplicate(&self) -> String {
        let alias = if self.table.name.table.eq_ignore_ascii_case("new") { "newer" } else { "new" };
        let has_alias = self.connection.server.has_row_alias();
        let old = |slot: &Slot| format!("{}.{}", self.name, slot.name);
        let new =
            |slot: &Slot| if has_alias { format!("{alias}.{}", slot.name) } else { format!("VALUES({})", slot.name) };
        let key = self.table.key_fields();
        let (key, rest): (Vec<&Slot>, Vec<&Slot>) =
            self.slots.iter().partition(|slot| key.iter().any(|field| field.column.id == slot.field.column.id));
        let is_same =
            joined(&key, " AND ", |slot| format!("{} <=> {}", slot.exactly(&old(slot)), slot.exactly(&new(slot))));
        // To assign an `enum` its own blank would draw a further warning.
        let guarded = key.iter().min_by_key(|slot| matches!(slot.form, Form::Labels(_)));
        let guard = guarded.map(|slot| format!("{0} = IF(~0 + (NOT ({is_same})), {1}, {1})", slot.name, old(slot)));
        let sets = guard.into_iter().chain(rest.iter().map(|slot| format!("{} = {}", slot.name, new(slot))));
        let naming = if has_alias { format!(" AS {alias}") } else { String::new() };
        format!("{naming} ON DUPLICATE KEY UPDATE {}", joined(sets, ", ", |set| set))
    }

    fn update(&self, rows: &Rows) -> Outcome {
        let (key, set) = self.slots.split_at(self.table.key.len());
        let blanks =
            |row: &[Cell]| set.iter().zip(&row[key.len()..]).filter(|(slot, cell)| slot.is_blank(**cell)).count();
        // MySQL 5.7 prints and parses JSON that goes through a `CASE`, and the warnings of blanks must be countable.
        let is_single = set.iter().any(|slot| slot.form == Form::Json) || rows.iter().any(|row| blanks(row) > 0);
        self.in_statements(rows, if is_single { 1 } else { ROWS_AN_UPDATE }, |out, rows| {
            out.push("UPDATE ").push(&self.name).push(" SET ");
            for (at, slot) in set.iter().enumerate() {
                out.separate(at, ", ").push(&slot.name).push(" = ");
                if let [row] = rows {
                    slot.write(out, row[key.len() + at])?;
                    continue;
                }
                out.push("CASE");
                for row in rows {
                    write_row_match(out.push(" WHEN "), key, row)?;
                    slot.write(out.push(" THEN "), row[key.len() + at])?;
                }
                out.push(" END");
            }
            write_any_match(out.push(" WHERE "), key, rows).map(|()| blanks(rows[0]))
        })
    }

    /// Without a row at the old key, one at the new key is this very row, as a snapshot has read it.
    fn move_row(&self, row: &[Cell]) -> Outcome {
        let (key, set) = self.slots.split_at(self.table.key.len());
        let mut select = self.start("SELECT 1 FROM ", " WHERE ");
        write_row_match(&mut select, key, row)?;
        if self.run(select.push(" FOR UPDATE"), 0)?.is_empty() {
            return Ok(());
        }
        let place = |of: &Slot| set.iter().position(|slot| slot.name == of.name);
        if let Some(new) = key.iter().map(|slot| Some(row[key.len() + place(slot)?])).collect::<Option<Vec<_>>>() {
            let mut delete = self.start("DELETE FROM ", " WHERE ");
            write_row_match(&mut delete, key, &new)?;
            write_row_match(delete.push(" AND ("), key, row)?;
            self.run(delete.push(") IS NOT TRUE"), 0)?;
        }
        self.update(&[row])
    }

    /// `write` makes one statement of some of the rows, and gives the number of blanks that it stores.
    fn in_statements(
        &self,
        mut rows: &Rows,
        most: usize,
        write: impl Fn(&mut Statement, &Rows) -> Verdict<usize>,
    ) -> Outcome {
        let (mut statement, room) = (Statement::default(), self.connection.server.room);
        while !rows.is_empty() {
            let mut bytes = 0;
            let fits = |row: &&&[Cell]| {
                bytes += row.iter().map(|cell| cell.bytes().map_or(0, <[u8]>::len) + 4).sum::<usize>();
                bytes <= STATEMENT_BYTES.min(room / 2)
            };
            let mut count = rows.iter().take(most).take_while(fits).count().max(1);
            let blanks = loop {
                statement.0.clear();
                let blanks = write(&mut statement, &rows[..count])?;
                if statement.0.len() <= room || count == 1 {
                    break blanks;
                }
                count /= 2;
            };
            self.run(&statement, blanks)?;
            rows = &rows[count..];
        }
        Ok(())
    }

    /// An answer must be short, since only its first part is read.
    fn run(&self, statement: &Statement, blanks: usize) -> Outcome<Answer> {
        if statement.0.len() > self.connection.server.room {
            return Err(Refusal("the row is larger than the destination's `max_allowed_packet`".into()).into());
        }
        let attempt = || self.attempt(statement, blanks);
        Ok(if blanks == 0 { attempt() } else { self.connection.leniently(attempt) }??)
    }

    fn attempt(&self, statement: &Statement, blanks: usize) -> Result<Verdict<Answer>> {
        let reply = match self.connection.query(&statement.0) {
            Ok(reply) => reply,
            Err(fault) if fault.of_value().is_some() => return Ok(Err(fault.refusal(self.table))),
            Err(fault) => return Err(fault.scrubbed().failure(&format!("write to {}", self.table.name))),
        };
        // The count stops at its highest value.
        let warnings = if reply.warnings == u16::MAX { usize::MAX } else { reply.warnings.into() };
        if warnings > blanks {
            let (harmless, others): (Vec<_>, Vec<_>) =
                self.connection.warnings()?.into_iter().partition(Fault::is_harmless);
            if warnings > blanks + harmless.len() {
                let unlisted = || Refusal(format!("the row draws a warning from {}", self.table.name));
                return Ok(Err(others.last().map_or_else(unlisted, |warning| warning.refusal(self.table))));
            }
        }
        Ok(Ok(reply.rows))
    }
}
