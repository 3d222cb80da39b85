//! The sink.

use std::collections::HashMap;
use std::rc::Rc;

use tailrace_sdk::{Batch, Description, Op, Plugin, Result, Shape, Sink, SinkSetup, TableId};

use crate::database::connect;
use crate::evolve::Evolver;
use crate::rows::{Part, Rows};
use crate::{Config, Database, Spec, Table};

pub struct Writer<D> {
    evolver: Evolver<D>,
    /// Each table's shape, and the one before it if no `schema` event has come since.
    shapes: HashMap<TableId, (Spec, Option<Spec>)>,
    tables: HashMap<TableId, Table>,
    rows: Rows,
}

impl<D: Database> Plugin for Writer<D> {
    const NAME: &str = D::NAME;
    const VERSION: &str = env!("CARGO_PKG_VERSION");
    type Config = Config;

    fn review(config: &Config, needs: &Description) -> Result<()> {
        D::review(config, needs)
    }
}

impl<D: Database> Sink for Writer<D> {
    fn open(config: Config, setup: &SinkSetup) -> Result<Self> {
        let evolver = Evolver::open(connect(&config, setup)?, config.destructive_ddl, setup)?;
        setup.resume_from(&evolver.books.watermark());
        setup.prefer_interval(0);
        setup.whole_transactions();
        Ok(Self { evolver, shapes: HashMap::new(), tables: HashMap::new(), rows: Rows::default() })
    }

    fn learn(&mut self, table: Shape) -> Result<()> {
        let previous = self.shapes.remove(&table.id()).map(|(spec, _)| spec);
        self.shapes.insert(table.id(), (Spec::of(&table), previous));
        Ok(())
    }

    fn write(&mut self, batch: Batch) -> Result<()> {
        let (ops, packed) = (batch.ops(), batch.pack());
        let (batch, mut start) = (Rc::new((batch, packed)), 0);
        for (index, &op) in ops.iter().enumerate().filter(|(_, op)| matches!(op, Op::Schema | Op::Drop)) {
            self.add(Part { batch: batch.clone(), range: start..index })?;
            self.rows.settle(&self.tables, &mut self.evolver.database)?;
            self.redefine(op, batch.0.row_tables()[index], batch.0.watermark_before(index as u32))?;
            start = index + 1;
        }
        self.add(Part { batch, range: start..ops.len() })
    }

    fn flush(&mut self, watermark: &[u8]) -> Result<Vec<u8>> {
        self.rows.settle(&self.tables, &mut self.evolver.database)?;
        self.evolver.books.commit(watermark, &mut self.evolver.database).map(|()| Vec::new())
    }
}

impl<D: Database> Writer<D> {
    fn add(&mut self, part: Part) -> Result<()> {
        if part.range.is_empty() { Ok(()) } else { self.rows.add(part, &self.tables, &mut self.evolver.database) }
    }

    fn redefine(&mut self, op: Op, id: TableId, watermark: Vec<u8>) -> Result<()> {
        let Some((spec, previous)) = self.shapes.remove(&id) else { return Ok(()) };
        self.tables.remove(&id);
        self.evolver.books.begin_turn(&watermark, &mut self.evolver.database)?;
        self.evolver.watermark = watermark;
        if op == Op::Drop {
            self.evolver.drop_table(&spec)?;
        } else {
            self.tables.extend(self.evolver.follow(&spec, previous.as_ref())?.map(|table| (id, table)));
            self.shapes.insert(id, (spec, None));
        }
        self.evolver.books.end_turn(&mut self.evolver.database)
    }
}
