//! A source that cuts its parcels anywhere, and may lose its connection.

use std::sync::Arc;

use async_trait::async_trait;

use super::world::{World, shape};
use crate::change::{Cell, Lsn, Op, Reshape, Shape};
use crate::checkpoint::{Checkpoint, Edit, Requested, Saved};
use crate::config::Start;
use crate::error::{Error, Result};
use crate::source::{Jump, Landing, Reading, Source, Survey, TableReader};

/// A position is the count of the transactions before it.
pub struct Log(pub World);

#[async_trait]
impl Source for Log {
    async fn read(&mut self, Reading { saved, mut outlet, links, .. }: Reading) -> Result<()> {
        let (world, first) = (&self.0, saved.checkpoint.unwrap().position.lsn().0 as usize);
        let log = world.facts().log.clone();
        assert!(first >= world.facts().confirmed, "the server no longer has transaction {first}");
        for (index, numbers) in log.into_iter().enumerate().skip(first) {
            let (order, table) = (index as u64 + 1, shape(index));
            outlet.begin(order, b"", 1, Lsn(order).into());
            if outlet.next_change() && index > 0 && shape(index - 1) != table {
                outlet.table_event(Op::Schema, &table, Some(Reshape { previous: shape(index - 1) }));
            }
            outlet.pass_statement();
            for number in numbers {
                if outlet.next_change() {
                    let (after, batch) = (outlet.batch.next_image(), &mut outlet.batch);
                    let cell = Cell::append(&mut batch.data, number.to_string().as_bytes());
                    batch.cells.extend([cell, cell]);
                    outlet.row(Op::Insert, &table, None, Some(after));
                }
                if world.one_in(30) {
                    outlet.send(Vec::new(), false).await;
                }
            }
            outlet.reach(Lsn(order).into(), order + 1);
            if world.one_in(2) {
                outlet.send(Vec::new(), false).await;
                world.dawdle().await;
            }
            world.facts().confirmed = links.committed.borrow().position.lsn().0 as usize;
            if world.one_in(100) {
                return Err(Error::transient("the connection is lost"));
            }
        }
        outlet.send(Vec::new(), true).await;
        Ok(())
    }

    async fn survey(&mut self, _: &Saved, _: &Start) -> Result<Survey> {
        Ok(Survey::default())
    }

    fn intent(&self) -> Edit {
        Edit::Source("simulated".into())
    }

    async fn establish(&mut self, _: &Saved, _: &Start, _: bool) -> Result<Landing> {
        Ok(Landing { checkpoint: Checkpoint::between(Lsn(0).into(), 1), edits: Vec::new(), warnings: Vec::new() })
    }

    async fn close(&mut self) {}

    async fn check_jump(&mut self, _: &Saved, _: Jump<'_>) -> Result<()> {
        unreachable!("the simulation gives no orders")
    }

    async fn jump(&mut self, _: &Saved, _: Jump<'_>) -> Result<Landing> {
        unreachable!("the simulation gives no orders")
    }

    async fn review(&mut self, _: &[String], _: Option<&str>) -> Result<Vec<Requested>> {
        unreachable!("the simulation gives no orders")
    }

    async fn table_reader(&mut self, _: &Arc<Shape>) -> Result<Box<dyn TableReader>> {
        unreachable!("the simulation verifies nothing")
    }

    async fn head(&mut self) -> Result<u64> {
        unreachable!("the simulation verifies nothing")
    }

    async fn teardown(&mut self, _: &Saved) -> Result<Vec<String>> {
        unreachable!("the simulation gives no orders")
    }
}
