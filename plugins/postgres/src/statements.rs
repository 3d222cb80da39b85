//! The statements that apply a set of rows, as messages. New rows go by `COPY`, and all others as an array of text for
//! each column, which the statement casts.

use bytes::BufMut;
use postgres_protocol::escape::escape_identifier;
use tailrace_copy::{Action, Field, Kind, Verdict, Work, joined};
use tailrace_sdk::Cell;

use crate::load::load;
use crate::messages::{extended, plain, sized};
use crate::values::{Form, has_nul, kind_of};
use crate::{alone, qualified};

const TEXT: u32 = 25;

pub fn write(work: &Work, out: &mut Vec<u8>) -> Verdict {
    let is_finding = !matches!(work.action, Action::Insert | Action::Upsert);
    let (table, fields) = (if is_finding { alone(work.table) } else { qualified(&work.table.name) }, work.fields());
    let parts = Parts { table, fields: &fields, count: work.count };
    let sql = match work.action {
        Action::Truncate if work.table.is_referenced => format!("DELETE FROM {}", parts.table),
        Action::Truncate => format!("TRUNCATE {}", parts.table),
        Action::Insert if fields.is_empty() => format!("INSERT INTO {} SELECT FROM {}", parts.table, parts.given()),
        Action::Insert => return load(&format!("{} ({})", parts.table, parts.names()), work, out),
        Action::Upsert => parts.upsert(&work.table.key_fields()),
        Action::Update => parts.update(work.table.key.len()),
        Action::Move => {
            execute(&parts.make_way(work.table.key.len()), work, &fields, out)?;
            parts.update(work.table.key.len())
        }
        Action::Delete if work.table.key.is_empty() => {
            plain("SET enable_hashjoin = on", out);
            execute(&parts.delete_equal(), work, &fields, out)?;
            plain("SET enable_hashjoin = off", out);
            return Ok(());
        }
        Action::Delete => {
            format!("DELETE FROM {} t USING {} WHERE {}", parts.table, parts.given(), parts.is_at(0..fields.len(), "t"))
        }
    };
    execute(&sql, work, &fields, out)
}

struct Parts<'a> {
    table: String,
    fields: &'a [&'a Field],
    count: usize,
}

fn name(field: &Field) -> String {
    escape_identifier(&field.held.name)
}

impl Parts<'_> {
    fn all(&self, text: impl FnMut(usize) -> String) -> String {
        joined(0..self.fields.len(), ", ", text)
    }

    fn names(&self) -> String {
        self.all(|at| name(self.fields[at]))
    }

    /// The rows, as `u`.
    fn given(&self) -> String {
        match self.fields.is_empty() {
            true => format!("generate_series(1, {}) u", self.count),
            false => {
                format!("unnest({}) u ({})", self.all(|at| format!("${}", at + 1)), self.all(|at| format!("c{at}")))
            }
        }
    }

    fn value(&self, at: usize) -> String {
        format!("u.c{at}::{}", self.fields[at].held.cast)
    }

    fn is_at(&self, key: impl IntoIterator<Item = usize>, alias: &str) -> String {
        joined(key, " AND ", |at| format!("{alias}.{} = {}", name(self.fields[at]), self.value(at)))
    }

    /// A key is set too, since equal values may be spelt differently; but not an integer, which may be an identity.
    fn upsert(&self, key: &[&Field]) -> String {
        let is_key = |field: &Field| key.iter().any(|part| part.held.name == field.held.name);
        let set = self.fields.iter().filter(|field| !is_key(field) || kind_of(&field.held.base) != Kind::Integer);
        let set = joined(set, ", ", |field| format!("{0} = excluded.{0}", name(field)));
        format!(
            "INSERT INTO {} ({}) OVERRIDING SYSTEM VALUE SELECT {} FROM {} ON CONFLICT ({}) DO {}",
            self.table,
            self.names(),
            self.all(|at| self.value(at)),
            self.given(),
            joined(key, ", ", |field| name(field)),
            if set.is_empty() { "NOTHING".into() } else { format!("UPDATE SET {set}") },
        )
    }

    /// The first `key` fields find the row.
    fn update(&self, key: usize) -> String {
        let set = joined(key..self.fields.len(), ", ", |at| format!("{} = {}", name(self.fields[at]), self.value(at)));
        format!("UPDATE {} t SET {set} FROM {} WHERE {}", self.table, self.given(), self.is_at(0..key, "t"))
    }

    /// Deletes any other row under the key that a row moves to, if there is one to move.
    fn make_way(&self, key: usize) -> String {
        let is_key = |at: &usize| self.fields[..key].iter().any(|part| part.held.name == self.fields[*at].held.name);
        let (old, new) = (self.is_at(0..key, "moved"), self.is_at((key..self.fields.len()).filter(is_key), "t"));
        let (table, given) = (&self.table, self.given());
        format!(
            "DELETE FROM {table} t USING {given}, {table} moved WHERE {old} AND {new} AND NOT ({})",
            self.is_at(0..key, "t")
        )
    }

    /// Rows are compared as text, since some types have no equality, and others take distinct values for equal.
    fn delete_equal(&self) -> String {
        let (table, names, given) = (&self.table, self.names(), self.given());
        let values = self.all(|at| format!("u.c{at}::{}", self.fields[at].held.base));
        format!(
            "DELETE FROM {table} t USING (
                SELECT home, place, wanted, row_number() OVER (PARTITION BY image) AS number
                FROM (SELECT tableoid, ctid, ROW({names})::text FROM {table}) held (home, place, image)
                JOIN (SELECT ROW({values})::text, count(*) FROM {given} GROUP BY 1) gone (image, wanted) USING (image)
            ) found WHERE t.ctid = found.place AND t.tableoid = found.home AND found.number <= found.wanted"
        )
    }
}

fn execute(sql: &str, work: &Work, fields: &[&Field], out: &mut Vec<u8>) -> Verdict {
    let array = |at: usize, out: &mut Vec<u8>| {
        let form = Form::of(fields[at]);
        // One dimension, perhaps with nulls, that starts at 1.
        [1, 1, TEXT, work.count as u32, 1].into_iter().for_each(|number| out.put_u32(number));
        for row in work.rows() {
            match row[at] {
                Cell::Value(value) => sized(out, 0, |out| {
                    let start = out.len();
                    form.write(value, out)?;
                    if has_nul(&out[start..]) { Err(form.refuse_nul()) } else { Ok(()) }
                })?,
                _ => out.put_i32(-1),
            }
        }
        Ok(())
    };
    extended(sql, fields.len(), out, |out| (0..fields.len()).try_for_each(|at| sized(out, 0, |out| array(at, out))))
}
