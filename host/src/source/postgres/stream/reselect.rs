//! Filling the columns that the log left out from the table as it is now.

use rustc_hash::FxHashMap;

use crate::change::{Batch, Cell, Image, Shape, TableId};
use crate::checkpoint::Key;
use crate::error::Result;
use crate::source::postgres::catalog::{Catalog, Oid};
use crate::source::postgres::charset::Charset;
use crate::source::postgres::codec::{Codec, Values};
use crate::source::postgres::connection::{Connector, Wire};
use crate::source::postgres::tracked::Table;

pub struct Reselector {
    connector: Connector,
    charset: Charset,
    wire: Option<Wire>,
    /// Each table as the catalog last had it, which may be under other names than the log's.
    tables: FxHashMap<TableId, Table>,
}

impl Reselector {
    pub fn new(connector: Connector, charset: Charset) -> Self {
        Self { connector, charset, wire: None, tables: FxHashMap::default() }
    }

    /// What the table no longer has, be it the row or the column, stays omitted.
    pub async fn fill(
        &mut self,
        catalog: &Catalog,
        shape: &Shape,
        key: &Key,
        batch: &mut Batch,
        after: Image,
    ) -> Result<()> {
        if self.tables.contains_key(&shape.id) && self.try_fill(shape, key, batch, after).await? {
            return Ok(());
        }
        let Some(entry) = catalog.entries(&[shape.id as Oid]).await?.pop() else { return Ok(()) };
        self.tables.insert(shape.id, Table::from(&entry));
        self.try_fill(shape, key, batch, after).await.map(drop)
    }

    /// False if the table may have changed since the catalog was read.
    async fn try_fill(&mut self, shape: &Shape, key: &Key, batch: &mut Batch, Image(start): Image) -> Result<bool> {
        let now = &self.tables[&shape.id];
        let still_there = |at: usize| {
            let column = &shape.columns[at];
            let there = now.shape.index_of(column.id).filter(|&there| now.shape.columns[there].kind == column.kind);
            there.map(|there| (at, there))
        };
        let same_key =
            now.shape.key == shape.key && shape.key_indexes().into_iter().all(|at| still_there(at).is_some());
        let Some(plan) = now.detail.plan.as_ref().filter(|_| same_key) else { return Ok(false) };
        let cells = &mut batch.cells[start as usize..];
        let wanted: Vec<(usize, usize)> =
            (0..cells.len()).filter(|&at| cells[at] == Cell::ABSENT).filter_map(still_there).collect();
        let names: Vec<&str> = wanted.iter().map(|&(_, there)| now.shape.columns[there].name.as_str()).collect();

        let wire = match &mut self.wire {
            Some(wire) => wire,
            none => none.insert(self.connector.wire(false).await?),
        };
        let rows = match wire.query(&self.charset.as_stored(&plan.lookup(&names, key))).await {
            Err(refusal) if refusal.is_missing_object() => return Ok(false),
            rows => rows?,
        };
        let Some((_, found)) = rows.split_last().filter(|(signature, _)| plan.is_current(signature)) else {
            return Ok(false);
        };

        let mut values = Values::new(&mut batch.data, &self.charset);
        for (&(at, there), text) in wanted.iter().zip(found.first().into_iter().flatten()) {
            let convert = |text| {
                now.detail.types[there].codec.convert(text, &mut values).ok_or_else(|| Codec::misread(shape, at))
            };
            cells[at] = text.as_deref().map_or(Ok(Cell::NULL), convert)?;
        }
        Ok(true)
    }
}
