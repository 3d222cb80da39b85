//! Requests that set one sink's copy of a table right.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::snapshots::{enqueue, progress_hint};
use super::{Answer, Operator};
use crate::checkpoint::{Corrections, Manner, Request, Saved};
use crate::error::{Error, Result};
use crate::pipeline::Live;
use crate::store::Store;

#[derive(Clone, Serialize, Deserialize)]
pub struct Repair {
    pub sink: String,
    /// The source's table.
    pub schema: String,
    pub name: String,
    /// `None` to read all of it.
    pub corrections: Option<Corrections>,
    /// Whether a read of all of it begins with a `truncate`.
    pub replace: bool,
}

impl Operator<'_> {
    pub(super) async fn review_repair(&mut self, repair: &Repair, saved: &Saved) -> Result<Request> {
        let Repair { sink, schema, name, corrections, replace } = repair;
        let manner = Manner { replace: *replace, sink: Some(sink.as_str().into()), ..Manner::default() };
        let globs = [format!("{schema}.{name}")];
        let mut request = self.review(&globs, &manner, saved).await?;
        // A name may have wildcards in it.
        request.tables.retain(|table| table.schema == *schema && table.name == *name);
        let Some(table) = request.tables.first_mut() else {
            return Err(Error::failure(format!("{schema}.{name} was renamed or dropped meanwhile")));
        };
        if let Some(corrections) = corrections {
            table.estimated_rows = corrections.keys.len() as u64;
        }
        Ok(Request { corrections: corrections.clone(), ..request })
    }

    pub(super) async fn repair(
        &mut self,
        repair: &Repair,
        (store, saved): (&Arc<Store>, &Saved),
        live: Option<&Live>,
    ) -> Result<Answer> {
        let request = self.review_repair(repair, saved).await?;
        enqueue(vec![request], saved, store, live).await?;
        let work = match repair.corrections.as_ref().map(|corrections| corrections.keys.len()) {
            Some(1) => "a repair of 1 key".into(),
            Some(count) => format!("a repair of {count} keys"),
            None if repair.replace => "a snapshot with --replace".into(),
            None => "a snapshot".into(),
        };
        let Repair { sink, schema, name, .. } = repair;
        let done = format!("requested {work} of {schema}.{name} for the sink `{sink}`; {}", progress_hint(live));
        Ok(Answer { done, warnings: Vec::new() })
    }
}
