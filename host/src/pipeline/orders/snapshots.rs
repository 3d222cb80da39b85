//! Asking for snapshots, and cancelling them. Neither touches the position.

use std::collections::HashSet;
use std::sync::Arc;

use super::{Answer, Operator, letters, moves};
use crate::change::TableId;
use crate::checkpoint::{Edit, Job, Manner, Request, Requested, Saved};
use crate::clock::micros_now;
use crate::config::Config;
use crate::error::{Error, Result, did_you_mean};
use crate::pipeline::Live;
use crate::pipeline::commit::commit;
use crate::source::choose;
use crate::store::Store;

const LONGEST_FILTER: usize = 64 << 10;

impl Operator<'_> {
    pub(super) async fn review(&mut self, globs: &[String], manner: &Manner, saved: &Saved) -> Result<Request> {
        let sinks: Vec<&str> = self.config.sinks.iter().map(|sink| sink.name.as_str()).collect();
        let fault = match (manner.sink.as_deref(), manner.filter.as_deref()) {
            _ if saved.is_finished() => return Err(moves::finished()),
            (Some(name), _) if !sinks.contains(&name) => {
                let (nearest, sinks) = (did_you_mean(name, &sinks), sinks.join(", "));
                format!(
                    "there is no sink `{name}`{nearest} The sinks are {sinks}; a running pipeline takes up a new one \
                     at its next start"
                )
            }
            (_, Some(_)) if manner.replace => {
                "--replace would empty the whole table, and --where read only a part of it; leave out one".into()
            }
            (_, Some(filter)) if filter.len() > LONGEST_FILTER => "--where is longer than the limit of 64 KiB".into(),
            (_, filter) => {
                let tables = self.source.review(globs, filter).await?;
                return Ok(Request { tables, manner: manner.clone(), replay: None, corrections: None });
            }
        };
        Err(Error::setup(fault))
    }

    pub(super) async fn request(
        &mut self,
        globs: &[String],
        manner: &Manner,
        saved: &Saved,
        store: &Arc<Store>,
        live: Option<&Live>,
    ) -> Result<Answer> {
        let request = self.review(globs, manner, saved).await?;
        let tables: Vec<String> = request.tables.iter().map(Requested::to_string).collect();
        enqueue(vec![request], saved, store, live).await?;
        let done = format!("requested a snapshot of {}; {}", tables.join(", "), progress_hint(live));
        Ok(Answer { done, warnings: Vec::new() })
    }
}

/// Stores requests, and tells a running session of them.
pub(super) async fn enqueue(
    requests: Vec<Request>,
    saved: &Saved,
    store: &Arc<Store>,
    live: Option<&Live>,
) -> Result<()> {
    // A session tells new requests by their numbers, so those rise also past requests that it has taken.
    let given = live.and_then(|live| live.arrivals.borrow().last().map(|&(number, _)| number));
    let first = next_number(saved.requests.keys().copied().chain(given));
    let numbered: Vec<(u64, Request)> = (first..).zip(requests).collect();
    commit(store, numbered.iter().map(|(number, request)| Edit::Request(*number, Some(request.clone()))).collect())
        .await?;
    if let Some(live) = live {
        live.arrivals.send_modify(|arrivals| arrivals.extend(numbered));
    }
    Ok(())
}

pub(super) fn next_number(taken: impl Iterator<Item = u64>) -> u64 {
    taken.map(|last| last + 1).fold(micros_now() as u64, u64::max)
}

pub(super) fn progress_hint(live: Option<&Live>) -> &'static str {
    if live.is_some() { "`tailrace status` shows its progress" } else { "it begins in the next run" }
}

pub(super) fn cancel_job((&id, job): (&TableId, &Job)) -> Edit {
    let mut job = job.clone();
    job.cancel();
    Edit::Job(id, Some(job))
}

/// Cancels the snapshots and the replays for plugins that the config no longer has.
pub fn cancel_orphans(saved: &Saved, config: &Config) -> Vec<Edit> {
    let is_gone = |sink: Option<&str>| {
        let gone = sink.filter(|&name| config.sinks.iter().all(|sink| sink.name != name));
        gone.inspect(|name| tracing::warn!("a snapshot for the sink `{name}` is cancelled, since that sink is gone"))
            .is_some()
    };
    let jobs = saved.jobs.iter().filter(|(_, job)| !job.is_cancelled && is_gone(job.sink()));
    let requests = saved.requests.iter().filter(|(_, request)| match &request.replay {
        Some(replay) => !config.has(&replay.stage),
        None => is_gone(request.manner.sink.as_deref()),
    });
    jobs.map(cancel_job).chain(requests.map(|(&number, _)| Edit::Request(number, None))).collect()
}

pub(super) fn cancellation(globs: &[String], saved: &Saved) -> Result<(Vec<Edit>, Answer)> {
    let queued = saved.requests.values().flat_map(|request| &request.tables).map(Requested::to_string);
    let known = saved.tables.values().map(|table| table.shape.to_string());
    let names: Vec<String> = saved.jobs.values().map(|job| job.table.clone()).chain(queued).chain(known).collect();
    let chosen = if globs.is_empty() { names } else { choose(globs, names, String::clone)? };
    let chosen: HashSet<String> = chosen.into_iter().collect();

    let (mut edits, mut tables, mut warnings) = (Vec::new(), Vec::new(), Vec::new());
    for (&id, job) in
        saved.jobs.iter().filter(|(_, job)| !job.is_cancelled && !job.is_correcting() && chosen.contains(&job.table))
    {
        if job.leaves_a_gap(saved.tables.get(&id).is_some_and(|table| table.shape.key.is_empty())) {
            let (table, sink) = (&job.table, job.sink().map(|name| format!(" --sink {name}")).unwrap_or_default());
            warnings.push(format!(
                "the sinks' copy of {table} may now be incomplete; `tailrace snapshot start {table}{sink}` fills it \
                 again"
            ));
        }
        tables.push(job.table.clone());
        edits.push(cancel_job((&id, job)));
    }
    for (&number, request) in &saved.requests {
        let (gone, kept): (Vec<_>, Vec<_>) =
            request.tables.iter().cloned().partition(|table| chosen.contains(&table.to_string()));
        let rest = (!kept.is_empty()).then(|| Request { tables: kept, ..request.clone() });
        edits.extend((!gone.is_empty()).then_some(Edit::Request(number, rest)));
        tables.extend(gone.iter().map(Requested::to_string));
    }
    if globs.is_empty() {
        let (replays, Answer { warnings: own, .. }) = letters::cancellation(saved);
        tables.extend((!replays.is_empty()).then(|| "the dead letters".into()));
        edits.extend(replays);
        warnings.extend(own);
    }
    tables.sort();
    tables.dedup();
    let done = match tables.is_empty() {
        true => "there was no snapshot to cancel".into(),
        false => format!("cancelled the snapshot of {}", tables.join(", ")),
    };
    Ok((edits, Answer { done, warnings }))
}
