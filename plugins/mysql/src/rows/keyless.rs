//! Deletes from a table without a key: of the rows that are equal to a deleted one, just as many as the source lost.

use std::collections::HashMap;

use tailrace_sdk::Cell;

use super::{Applier, KEYS_A_DELETE, Outcome, Rows};
use crate::slot::{write_any_match, write_row_match, write_sieve};
use crate::sql::Statement;

/// Fewer rows are deleted one by one, since such a search can end early.
const ROWS_FOR_A_SCAN: usize = 100;
const CELLS_A_SCAN: usize = 20_000;

/// A row, and how many of its like are to go.
type Gone<'a> = (&'a [Cell<'a>], usize);

impl Applier<'_> {
    pub(super) fn delete_equal(&self, rows: &Rows) -> Outcome {
        let mut counts = HashMap::<&[Cell], usize>::new();
        rows.iter().for_each(|&row| *counts.entry(row).or_default() += 1);
        // In their order, since the oldest rows are found soonest.
        let gone: Vec<Gone> = rows.iter().filter_map(|&row| counts.remove_entry(row)).collect();
        if gone.len() < ROWS_FOR_A_SCAN {
            return self.delete_each(&gone);
        }
        let most = (CELLS_A_SCAN / self.slots.len().max(1)).clamp(1, KEYS_A_DELETE);
        gone.chunks(most).try_for_each(|some| self.delete_together(some))
    }

    fn delete_each(&self, gone: &[Gone]) -> Outcome {
        for &(row, count) in gone {
            let mut delete = self.start("DELETE FROM ", " WHERE ");
            write_row_match(&mut delete, &self.slots, row)?;
            self.run(delete.push(format!(" LIMIT {count}")), 0)?;
        }
        Ok(())
    }

    /// One scan counts the like of each row, and a second deletes the rows of which none is to stay.
    fn delete_together(&self, gone: &[Gone]) -> Outcome {
        let mut sieve = Statement::default();
        write_sieve(&mut sieve, &self.slots, &gone.iter().map(|&(row, _)| row).collect::<Vec<_>>())?;
        let mut select = Statement(b"SELECT CASE".to_vec());
        for (number, &(row, _)) in gone.iter().enumerate() {
            write_row_match(select.push(" WHEN "), &self.slots, row)?;
            select.format(format_args!(" THEN {number}"));
        }
        select.push(" END, COUNT(*) FROM ").push(&self.name).push(" WHERE ").push(&sieve.0).push(" GROUP BY 1");
        if select.0.len() > self.connection.server.room {
            return match gone.len() {
                1 => self.delete_each(gone),
                length => gone.chunks(length / 2).try_for_each(|half| self.delete_together(half)),
            };
        }
        let integer = |text: &Option<Vec<u8>>| str::from_utf8(text.as_ref()?).ok()?.parse::<usize>().ok();
        let answer = self.run(&select, 0)?;
        let held: HashMap<usize, usize> =
            answer.iter().filter_map(|row| Some((integer(row.first()?)?, integer(row.last()?)?))).collect();

        let (mut together, mut total, mut others) = (Vec::new(), 0, Vec::new());
        for (number, &(row, count)) in gone.iter().enumerate() {
            if held.get(&number) == Some(&count) {
                together.push(row);
                total += count;
            } else {
                others.push((row, count));
            }
        }
        if total > 0 {
            let mut delete = self.start("DELETE FROM ", " WHERE ");
            write_any_match(delete.push(&sieve.0).push(" AND ("), &self.slots, &together)?;
            self.run(delete.push(format!(") LIMIT {total}")), 0)?;
        }
        self.delete_each(&others)
    }
}
