//! Turns a run of changes into a few statements for each table, with the same outcome. No I/O.
//!
//! Each key keeps only its last state, and a table's deletes go before its writes, so the order among its keys does not
//! count. What depends on a row that only the destination has, a key change without all its values, keeps its place.

use std::collections::{BTreeMap, HashMap};

use tailrace_sdk::{Cell, Cells, Change, Op, TableId};

use crate::{Action, Refusal, Table, Verdict, Work};

/// With `expects_new`, inserted rows are taken to be new, which is quicker but may be refused.
pub fn net<'a>(
    changes: impl Iterator<Item = Change<'a>>,
    tables: &'a HashMap<TableId, Table>,
    expects_new: bool,
) -> Verdict<Vec<Work<'a>>> {
    let (mut waves, mut places, mut last) = (Vec::<Wave>::new(), HashMap::new(), None);
    let mut work = Vec::new();
    for change in changes {
        let at = match (last, tables.get(&change.table)) {
            (Some((id, at)), _) if id == change.table => at,
            (_, None) => continue,
            (_, Some(table)) => *places.entry(change.table).or_insert_with(|| {
                waves.push(Wave::new(table, expects_new));
                waves.len() - 1
            }),
        };
        last = Some((change.table, at));
        waves[at].take(change, &mut work)?;
    }
    waves.iter_mut().for_each(|wave| wave.end(&mut work));
    Ok(work)
}

/// What is to become of one key, or without a key of one row.
struct Fate {
    /// Where its values begin in [`Wave::cells`].
    start: usize,
    /// Before any write.
    deletes: bool,
    write: Option<Action>,
}

/// One table's changes, as far as their order does not count.
struct Wave<'a> {
    table: &'a Table,
    /// The key, or else all columns.
    identity: Vec<usize>,
    first_write: Action,
    cells: Vec<Cell<'a>>,
    fates: Vec<Fate>,
    /// The first `indexed` fates by their identity. A load of new rows never needs it.
    index: HashMap<Vec<Cell<'a>>, Vec<usize>>,
    indexed: usize,
}

impl<'a> Wave<'a> {
    fn new(table: &'a Table, expects_new: bool) -> Self {
        let is_keyless = table.key.is_empty();
        Self {
            table,
            identity: if is_keyless { (0..table.fields.len()).collect() } else { table.key.clone() },
            first_write: if expects_new || is_keyless { Action::Insert } else { Action::Upsert },
            cells: Vec::new(),
            fates: Vec::new(),
            index: HashMap::new(),
            indexed: 0,
        }
    }

    fn take(&mut self, change: Change<'a>, work: &mut Vec<Work<'a>>) -> Verdict {
        if change.op == Op::Truncate {
            self.clear();
            work.push(self.work(Action::Truncate, Vec::new(), &[]));
            return Ok(());
        }
        let (before, after) = (change.before.map(|cells| self.keep(cells)), change.after.map(|cells| self.keep(cells)));
        if let (Op::Read | Op::Insert, Some(after)) = (change.op, after) {
            self.insert(after);
            return Ok(());
        }
        let Some(old) = before.or(after) else { return Ok(()) };
        // The log has an identity's values in one image or the other, unless they differ.
        for &at in &self.identity {
            let new = after.unwrap_or(old);
            match (self.cells[old + at], self.cells[new + at]) {
                (Cell::Absent, Cell::Absent) => return Err(unknown_row()),
                (Cell::Absent, cell) => self.cells[old + at] = cell,
                (cell, Cell::Absent) => self.cells[new + at] = cell,
                _ => {}
            }
        }
        match after.filter(|_| change.op == Op::Update) {
            None => self.delete(old),
            Some(_) if self.table.key.is_empty() && before.is_none() => return Err(unknown_row()),
            Some(new) if self.table.key.is_empty() => {
                self.delete(old);
                self.insert(new);
            }
            Some(new) if self.identity_at(old) == self.identity_at(new) => self.update(new),
            Some(new) => self.rekey(old, new, work),
        }
        Ok(())
    }

    fn keep(&mut self, cells: Cells<'a>) -> usize {
        let start = self.cells.len();
        self.cells.extend(cells);
        start
    }

    fn row(&self, start: usize) -> &[Cell<'a>] {
        &self.cells[start..][..self.table.fields.len()]
    }

    fn is_whole(&self, start: usize) -> bool {
        !self.row(start).iter().any(|cell| matches!(cell, Cell::Absent))
    }

    fn identity_at(&self, start: usize) -> Vec<Cell<'a>> {
        self.identity.iter().map(|&at| self.cells[start + at]).collect()
    }

    fn matches(&mut self, start: usize) -> Option<&mut Vec<usize>> {
        for at in std::mem::replace(&mut self.indexed, self.fates.len())..self.fates.len() {
            if !self.table.key.is_empty() || self.fates[at].write.is_some() {
                self.index.entry(self.identity_at(self.fates[at].start)).or_default().push(at);
            }
        }
        self.index.get_mut(&self.identity_at(start))
    }

    /// The fate of a row's key so far.
    fn fate(&mut self, start: usize) -> Option<usize> {
        let found = self.matches(start)?;
        // A key that was inserted twice, as where a snapshot has met the stream.
        let (last, earlier) = (found.pop()?, std::mem::take(found));
        found.push(last);
        earlier.into_iter().for_each(|at| self.fates[at].write = None);
        Some(last)
    }

    fn insert(&mut self, start: usize) {
        let is_unchecked = self.table.key.is_empty() || self.first_write == Action::Insert && self.indexed == 0;
        match if is_unchecked { None } else { self.fate(start) } {
            Some(at) => self.fates[at] = Fate { start, deletes: !self.is_whole(start), write: Some(Action::Upsert) },
            None => self.fates.push(Fate { start, deletes: false, write: Some(self.first_write) }),
        }
    }

    fn update(&mut self, start: usize) {
        let write = Some(if self.is_whole(start) { Action::Upsert } else { Action::Update });
        let Some(at) = self.fate(start) else { return self.push(Fate { start, deletes: false, write }) };
        self.fill(start, self.fates[at].start);
        let fate = &mut self.fates[at];
        match (fate.write, write) {
            (None, Some(Action::Update)) => {}
            (Some(Action::Insert | Action::Upsert), _) => fate.start = start,
            _ => *fate = Fate { start, deletes: false, write },
        }
    }

    fn delete(&mut self, start: usize) {
        let gone = Fate { start, deletes: true, write: None };
        if self.table.key.is_empty() {
            match self.matches(start).and_then(Vec::pop) {
                Some(inserted) => self.fates[inserted].write = None,
                None => self.push(gone),
            }
        } else {
            match self.fate(start) {
                Some(at) => self.fates[at] = gone,
                None => self.push(gone),
            }
        }
    }

    /// For a row that has just been looked up, so that later inserts are looked up too.
    fn push(&mut self, fate: Fate) {
        let start = fate.start;
        self.fates.push(fate);
        self.matches(start);
    }

    fn rekey(&mut self, old: usize, new: usize, work: &mut Vec<Work<'a>>) {
        if let Some(known) = self.fate(old).map(|at| &self.fates[at]).filter(|fate| fate.write.is_some()) {
            self.fill(new, known.start);
        }
        if self.is_whole(new) {
            self.delete(old);
            return self.update(new);
        }
        let set = self.written(new);
        let mut moved = self.work(Action::Move, [self.identity.clone(), set].concat(), &[new]);
        moved.cells.splice(..self.identity.len(), self.identity_at(old));
        self.end(work);
        work.push(moved);
    }

    /// Gives a row the values that it lacks from an older one.
    fn fill(&mut self, start: usize, older: usize) {
        for at in 0..self.table.fields.len() {
            if self.cells[start + at] == Cell::Absent {
                self.cells[start + at] = self.cells[older + at];
            }
        }
    }

    fn is_written(&self, start: usize, at: usize) -> bool {
        !matches!(self.cells[start + at], Cell::Absent) && !self.table.fields[at].held.is_generated
    }

    fn written(&self, start: usize) -> Vec<usize> {
        (0..self.table.fields.len()).filter(|&at| self.is_written(start, at)).collect()
    }

    fn end(&mut self, work: &mut Vec<Work<'a>>) {
        let deleted: Vec<usize> = self.fates.iter().filter(|fate| fate.deletes).map(|fate| fate.start).collect();
        work.extend((!deleted.is_empty()).then(|| self.work(Action::Delete, self.identity.clone(), &deleted)));

        // Whole rows come under `None`, which spares each a list of its columns.
        let mut groups: BTreeMap<(Action, Option<Vec<usize>>), Vec<usize>> = BTreeMap::new();
        for (action, start) in self.fates.iter().filter_map(|fate| Some((fate.write?, fate.start))) {
            groups.entry((action, (!self.is_whole(start)).then(|| self.written(start)))).or_default().push(start);
        }
        for ((action, _), starts) in groups {
            let mut columns = self.written(starts[0]);
            if action == Action::Update {
                columns.retain(|at| !self.identity.contains(at));
                if columns.is_empty() {
                    continue;
                }
                columns.splice(..0, self.identity.clone());
            }
            work.push(self.work(action, columns, &starts));
        }
        self.clear();
    }

    fn work(&self, action: Action, columns: Vec<usize>, starts: &[usize]) -> Work<'a> {
        let mut cells = Vec::with_capacity(columns.len() * starts.len());
        for start in starts {
            cells.extend(columns.iter().map(|at| self.cells[start + at]));
        }
        Work { table: self.table, action, columns, cells, count: starts.len() }
    }

    fn clear(&mut self) {
        (self.cells, self.fates, self.index, self.indexed) = Default::default();
    }
}

fn unknown_row() -> Refusal {
    Refusal("the change does not say which row it is of; a table without a key needs its old rows whole".into())
}
