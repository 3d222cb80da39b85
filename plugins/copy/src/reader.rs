//! Reads the copy back, for `tailrace verify`.

use tailrace_sdk::{Cell, ColumnId, ReadBack, Result, Shape, SinkSetup, Value};

use crate::database::connect;
use crate::{Config, Database, Filter, Spec, Table, Writer};

/// The rows of one range, which is a transaction of its own.
const PAGE: usize = 20_000;
const KEYS_A_QUERY: usize = 500;

type Key = Vec<Option<Vec<u8>>>;

/// The query that follows the current one.
#[derive(Default)]
enum Next {
    #[default]
    Nothing,
    All,
    After(Option<Key>),
    Among(Vec<Key>),
}

pub struct Reader<D> {
    database: D,
    chosen: Option<(Spec, Table)>,
    next: Next,
    is_reading: bool,
    is_paging: bool,
}

fn bytes(value: Value) -> Option<Vec<u8>> {
    if let Value::Bytes(bytes) = value { Some(bytes) } else { value.into_text().map(String::into_bytes) }
}

fn cells(key: &Key) -> Vec<Cell<'_>> {
    key.iter().map(|value| value.as_deref().map_or(Cell::Null, Cell::Value)).collect()
}

impl<D: Database> ReadBack for Reader<D> {
    type Sink = Writer<D>;

    fn connect(config: Config, setup: &SinkSetup) -> Result<Self> {
        let database = connect(&config, setup)?;
        Ok(Self { database, chosen: None, next: Next::Nothing, is_reading: false, is_paging: false })
    }

    fn choose(&mut self, table: Shape) -> Result<Vec<ColumnId>> {
        let spec = Spec::of(&table);
        let name = self.database.name_for(&spec)?;
        (self.chosen, self.is_reading) = (None, false);
        let Some(existing) = self.database.describe(&name)? else { return Ok(Vec::new()) };
        let table = Table::new::<D>(name, &spec, &existing);
        let is_primary = existing.key::<D>(&spec.key_names()).is_some_and(|index| index.is_primary);
        self.next = if is_primary && D::can_page(&table) { Next::After(None) } else { Next::All };
        let ids = table.fields.iter().map(|field| field.column.id).collect();
        self.chosen = Some((spec, table));
        Ok(ids)
    }

    fn next_rows(&mut self) -> Result<Vec<Vec<Value>>> {
        let Some((spec, table)) = &self.chosen else { return Ok(Vec::new()) };
        loop {
            let rows = if self.is_reading { self.database.selected(table)? } else { Vec::new() };
            if let Some(last) = rows.last() {
                if self.is_paging {
                    self.next = Next::After(Some(table.key.iter().map(|&at| bytes(last[at].clone())).collect()));
                }
                return Ok(rows.into_iter().map(|row| widen(row, spec, table)).collect());
            }
            (self.is_reading, self.is_paging) =
                (!matches!(self.next, Next::Nothing), matches!(self.next, Next::After(_)));
            match std::mem::take(&mut self.next) {
                Next::Nothing => return Ok(Vec::new()),
                Next::All => self.database.select(table, Filter::All)?,
                Next::After(key) => {
                    self.database.select(table, Filter::Page(key.as_ref().map(cells).as_deref(), PAGE))?
                }
                Next::Among(mut keys) => {
                    let some = keys.split_off(keys.len().saturating_sub(KEYS_A_QUERY));
                    self.database.select(table, Filter::Among(&some.iter().map(cells).collect::<Vec<_>>()))?;
                    self.next = if keys.is_empty() { Next::Nothing } else { Next::Among(keys) };
                }
            }
        }
    }

    fn seek(&mut self, keys: Vec<Vec<Value>>) -> Result<()> {
        let can_seek = !keys.is_empty() && self.chosen.as_ref().is_some_and(|(_, table)| !table.key.is_empty());
        let keys = keys.into_iter().map(|key| key.into_iter().map(bytes).collect()).collect();
        (self.next, self.is_reading) = (if can_seek { Next::Among(keys) } else { Next::Nothing }, false);
        Ok(())
    }
}

/// Gives a row an absent value for each column that the destination lacks.
fn widen(row: Vec<Value>, spec: &Spec, table: &Table) -> Vec<Value> {
    let mut values = table.fields.iter().zip(row).peekable();
    let mut value = |id| values.next_if(|(field, _)| field.column.id == id).map_or(Value::Absent, |(_, value)| value);
    spec.columns.iter().map(|column| value(column.id)).collect()
}
