use std::hint::black_box;
use std::marker::PhantomData;
use std::rc::Rc;

use rustc_hash::FxHashMap;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;

use super::change::Stamp;
use super::exported::Package;
use super::loan::Loan;
use super::table::{self, Table};
use super::values::Packed;
use super::{Change, Row, located, reject};
use crate::{Batch, Changes, Description, Plugin, Result, Shape, Sink, SinkSetup, TableId};

/// A sink that takes one change at a time. The type is also its config.
pub trait RowSink: DeserializeOwned + JsonSchema + 'static {
    /// Checks the config before anything is granted, and states the access that it takes.
    fn review(&self, _needs: &Description) -> Result<()> {
        Ok(())
    }

    /// `setup` has the committed state. Changes are flushed at once, unless this calls `prefer_interval`.
    fn open(&mut self, _setup: &SinkSetup) -> Result<()> {
        Ok(())
    }

    /// Takes a change of any `op`, which need not be durable until the flush. After [`Retry`](crate::Failure::Retry)
    /// it is given the same change again, and none of the earlier ones.
    fn write(&mut self, change: Change) -> Result<()>;

    /// Makes all that was written durable. After [`Retry`](crate::Failure::Retry) it is called again, so empty a buffer
    /// only once it is sent.
    fn flush(&mut self) -> Result<()> {
        Ok(())
    }

    /// Asked after each flush, for what to commit with the position and give to the next `open`.
    fn state(&self) -> Vec<u8> {
        Vec::new()
    }
}

/// Makes a type that implements [`RowSink`] this component's plugin, with the crate's name and version.
#[macro_export]
macro_rules! export_row_sink {
    ($plugin:ty) => {
        $crate::this_package!();
        $crate::export_sink!($crate::rows::exported::RowsIn<$plugin, ThisPackage>);
    };
}

pub struct RowsIn<S, P> {
    sink: S,
    tables: FxHashMap<TableId, Rc<Table>>,
    /// The batches of which the sink has kept a change.
    kept: Vec<Rc<Loan>>,
    /// How many changes were taken before a `write` failed. If the host goes on, it makes the same call again.
    taken: usize,
    package: PhantomData<P>,
}

impl<S: RowSink, P: Package> Plugin for RowsIn<S, P> {
    const NAME: &'static str = P::NAME;
    const VERSION: &'static str = P::VERSION;
    type Config = S;

    fn review(config: &S, needs: &Description) -> Result<()> {
        config.review(needs).map_err(located)
    }
}

impl<S: RowSink, P: Package> Sink for RowsIn<S, P> {
    fn open(mut sink: S, setup: &SinkSetup) -> Result<Self> {
        setup.prefer_interval(0);
        sink.open(setup).map_err(located)?;
        Ok(Self { sink, tables: FxHashMap::default(), kept: Vec::new(), taken: 0, package: PhantomData })
    }

    fn learn(&mut self, table: Shape) -> Result<()> {
        self.tables.insert(table.id(), Rc::new(Table::new(&table, &table.columns())));
        Ok(())
    }

    fn write(&mut self, batch: Batch) -> Result<()> {
        let loan = Rc::new(Loan::new(batch));
        let outcome = self.write_each(&loan);
        if Rc::weak_count(&loan) > 0 {
            loan.lighten();
            self.kept.push(loan);
        }
        outcome
    }

    fn flush(&mut self, _: &[u8]) -> Result<Vec<u8>> {
        black_box(S::flush as fn(&mut S) -> Result<()>)(&mut self.sink).map_err(located)?;
        self.kept.clear();
        Ok(self.sink.state())
    }
}

impl<S: RowSink, P> RowsIn<S, P> {
    fn write_each(&mut self, loan: &Rc<Loan>) -> Result<()> {
        // Called through a pointer, the author's function is not inlined, and so shows in the stack of a panic.
        let write = black_box(S::write as fn(&mut S, Change) -> Result<()>);
        let (packed, stamps) = (Rc::new(loan.batch.pack()), loan.batch.pack_stamps());
        for (change, stamp) in Changes::new(&packed).zip(Stamp::all(&stamps)).skip(self.taken) {
            let (table, index) = (self.tables.get(&change.table).ok_or_else(table::unknown)?, stamp.index);
            let row = |cells| Row::new(table, Packed::new(cells, &packed), false);
            let change = Change::new(change.op, table, change.before.map(row), change.after.map(row), stamp);
            write(&mut self.sink, change.lent_by(loan)).or_else(|failure| reject(&loan.batch, index, failure))?;
            self.taken += 1;
        }
        self.taken = 0;
        Ok(())
    }
}
