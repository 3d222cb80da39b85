//! Which transactions the read of a keyless table saw.
//!
//! A primary's view says that exactly. A standby's lists no running transactions, but its commits become visible in the
//! order of the log, so the point that replay had come to says it, unless a commit was being replayed just then.

use serde::{Deserialize, Serialize};

use crate::change::Lsn;
use crate::source::postgres::catalog::View;

/// A record that comes next may begin after a page's header.
const LONGEST_HEADER: u64 = 40;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Cut {
    pub view: View,
    pub replay: Option<Replay>,
}

/// The view saw the commits that begin before the first point, and none that begins at the second or later.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Replay(Lsn, Lsn);

impl Replay {
    /// From the replayed ends just before and after the view was taken, and the received end after it.
    pub fn around(before: Lsn, after: Lsn, received: Option<Lsn>) -> Self {
        let is_idle = received == Some(after);
        Self(before, Lsn(after.0 + if is_idle { 0 } else { LONGEST_HEADER + 1 }))
    }

    pub fn end(self) -> Lsn {
        self.1
    }
}

impl Cut {
    /// `None` if that can't be told.
    pub fn saw(&self, xid: u32, commit: Lsn) -> Option<bool> {
        match self.replay {
            None => Some(self.view.sees(xid)),
            Some(Replay(sure, _)) if commit < sure => Some(true),
            Some(Replay(_, end)) => (commit >= end || !self.view.sees(xid)).then_some(false),
        }
    }
}
