//! Takes a sink through what a pipeline will do to it, and finds the rules that it breaks.

use super::feed::Feed;
use super::migration;
use super::output::{Narrator, rejections};
use super::sink::{SinkDriver, Then};
use super::trace::{Counts, Trace};
use super::trial::{Bench, Mishap, Trial};
use super::{Report, counted};
use crate::config::LifeCycle;
use crate::error::{Error, Result};

/// Each opening of a Python or JavaScript sink takes a while.
const MOST_REOPENINGS: usize = 3;

enum Breach {
    /// With what was being done.
    Mishap(&'static str, Mishap),
    Rule(String),
    /// The fault is not the sink's.
    Error(Error),
}

impl From<Error> for Breach {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}

/// A remark, if the sink has kept the rules.
type Verdict = Result<String, Breach>;

struct Exercise<'a> {
    feed: &'a Feed,
    trace: &'a Trace,
    approved: &'a Trial,
    trial: &'a Trial,
    sink: SinkDriver<'a>,
    /// The number of acts before the last step.
    acts: usize,
}

/// `approved` is the run whose output is right.
pub async fn exercise(bench: &Bench, feed: &Feed, approved: &Trial, report: &mut Report) -> Result<()> {
    let trace = Trace::new(feed, approved)?;
    for (name, part) in LifeCycle::ALL.into_iter().filter(|(_, part)| !bench.config.skipped.contains(part)) {
        if part == LifeCycle::Outage && approved.world.journal().accepted == 0 {
            continue;
        }
        let trial = bench.side_trial()?;
        let sink = SinkDriver::new(&trial, feed);
        let mut exercise = Exercise { feed, trace: &trace, approved, trial: &trial, sink, acts: 0 };
        let verdict = match part {
            LifeCycle::EmptyFlushes => exercise.empty_flushes().await,
            LifeCycle::Reopening => exercise.reopening().await,
            LifeCycle::Redelivery => exercise.redelivery().await,
            LifeCycle::Outage => exercise.outage().await,
            LifeCycle::SchemaChanges => exercise.schema_changes().await,
        };
        match verdict {
            Ok(remark) => report.note(format!("{name}: ok{}{remark}", if remark.is_empty() { "" } else { "; " })),
            Err(Breach::Mishap(when, Mishap::Unanswered(complaint))) => {
                report.note(format!("{name}: not finished; {when}, {}", bench.specimen.hide(&complaint)));
            }
            Err(Breach::Mishap(when, mishap)) => {
                let story = Narrator::new(bench).last_words(&trial, exercise.acts, &mishap);
                report.fail(format!("{name}: BROKEN; it fails {when}:\n{story}"));
            }
            Err(Breach::Rule(rule)) => report.fail(format!("{name}: BROKEN; {rule}")),
            Err(Breach::Error(error)) => return Err(error),
        }
    }
    if report.has_failed {
        report.note("To leave out a part that does not apply to this sink, list it as `skip` in test.toml".into());
    }
    report.note(match trace.rows.len() {
        0 => "no row could be followed into its output, so a lost one would not show".into(),
        followed => format!("followed {followed} of {} into its output", counted(feed.rows().count(), "row")),
    });
    Ok(())
}

impl Exercise<'_> {
    async fn empty_flushes(&mut self) -> Verdict {
        let end = self.feed.count();
        self.step(0, Then::Commit, "at a flush before its first write").await?;
        self.step(end, Then::Commit, "after an empty flush").await?;
        let before =
            self.arrived("when `flush` returned. A flush acknowledges every row, so none may wait for `close`")?;
        self.step(end, Then::Commit, "at a flush with nothing new").await?;
        let after = self.arrived("after an empty flush")?;
        // One row that comes again may be only a note of how far the sink has come.
        let is_telling = before.len() > 1 || before.len() == 1 && self.feed.rows().count() == 1;
        if is_telling && before.iter().zip(&after).all(|(before, after)| after > before) {
            return Err(Breach::Rule(
                "a flush with nothing new sent every row again. Empty the buffer after a flush".into(),
            ));
        }
        self.close().await
    }

    async fn reopening(&mut self) -> Verdict {
        let mut ends: Vec<_> = (1..=MOST_REOPENINGS).map(|nth| self.break_near(nth, MOST_REOPENINGS + 1)).collect();
        ends.extend([self.feed.count(); 2]);
        ends.retain(|&end| end > 0);
        for (nth, &end) in ends.iter().enumerate() {
            self.step(
                end,
                Then::Commit,
                if nth == 0 { "at a smaller batch" } else { "once it is opened from its state" },
            )
            .await?;
            self.close().await?;
        }
        self.arrived("after it was closed and opened again. `open` must keep all that was flushed")
            .map(|_| String::new())
    }

    async fn redelivery(&mut self) -> Verdict {
        let (middle, end) = (self.break_near(1, 2), self.feed.count());
        if middle > 0 {
            self.step(middle, Then::Commit, "at a smaller batch").await?;
        }
        self.step(end, Then::Nothing, "at a write after a flush").await?;
        self.sink.kill();
        self.step(end, Then::Flush, "after it was killed before a flush").await?;
        self.sink.kill();
        self.step(end, Then::Commit, "after it was killed between a flush and its commit").await?;
        let counts = self.arrived("after it was killed and opened from its committed state")?;
        self.close().await?;
        Ok(match self.trace.rows.iter().zip(&counts).filter(|(row, count)| **count > row.usual).count() {
            0 if counts.is_empty() => String::new(),
            0 => "each row arrived once".into(),
            repeats => format!("{} arrived again, so its destination must bear repeats", counted(repeats, "row")),
        })
    }

    async fn outage(&mut self) -> Verdict {
        self.trial.world.journal().outage = Some(self.trace.words());
        match self.step(self.feed.count(), Then::Commit, "after a 503").await {
            Err(Breach::Mishap(_, Mishap::Stop(_))) => return Ok("a 503 stops the run, where a retry would not".into()),
            outcome => outcome?,
        }
        self.arrived("after a request got a 503. Keep a row until its request succeeds, and ask for a retry")?;
        let journal = self.trial.world.journal();
        Ok(match (&journal.outage, journal.rejected.len() > self.approved.world.journal().rejected.len()) {
            (Some(_), _) => "no request showed a row, so none was failed",
            (None, true) => "a 503 makes it reject a row, where a retry would not",
            (None, false) => "",
        }
        .into())
    }

    async fn schema_changes(&mut self) -> Verdict {
        let steps = migration::steps(self.feed, |id| self.approved.world.journal().rejected.contains_key(id));
        if steps.is_empty() {
            return Ok("none was tried, as that takes a whole row that the sink accepts".into());
        }
        let mut feed = self.feed.clone();
        self.step(feed.count(), Then::Commit, "on the same events again").await?;
        self.trial.world.journal().rejected.clear();
        for (when, events) in steps {
            feed.append(&events)?;
            self.acts = self.trial.world.journal().acts.len();
            self.sink
                .deliver(&feed, feed.count(), Then::Commit)
                .await
                .map_err(|mishap| Breach::Mishap(when, mishap))?;
            if let Some(rejection) = rejections(self.trial).first() {
                return Err(Breach::Rule(format!("it refuses a row {when}:\n{rejection}")));
            }
        }
        self.close().await
    }

    async fn step(&mut self, end: usize, then: Then, when: &'static str) -> Result<(), Breach> {
        self.acts = self.trial.world.journal().acts.len();
        self.sink.deliver(self.feed, end, then).await.map_err(|mishap| Breach::Mishap(when, mishap))
    }

    async fn close(&mut self) -> Verdict {
        self.sink.close().await.map(|()| String::new()).map_err(|mishap| Breach::Mishap("at `close`", mishap))
    }

    /// The point between two transactions that is nearest to this fraction of the rows, or 0.
    fn break_near(&self, numerator: usize, denominator: usize) -> usize {
        let breaks = &self.feed.breaks;
        breaks.get(breaks.len() * numerator / denominator).copied().filter(|_| breaks.len() > 1).unwrap_or(0)
    }

    /// Each row must be in the destination, unless it was rejected.
    fn arrived(&self, when: &str) -> Result<Counts, Breach> {
        let counts = self.trace.counts(self.trial)?;
        let rejected = &self.trial.world.journal().rejected;
        let rows = self.trace.rows.iter().zip(&counts);
        let lost: Vec<_> = rows.filter(|(row, count)| **count == 0 && !rejected.contains_key(&row.id)).collect();
        let Some((first, _)) = lost.first() else { return Ok(counts) };
        Err(Breach::Rule(format!(
            "its output lacks {} {when}. The first is {}",
            counted(lost.len(), "row"),
            first.name
        )))
    }
}
