//! A key on which the two sides have disagreed, and when that is a difference. No I/O.

use super::target::{Clue, SourceKey};

/// The rounds in a row in which neither side may change.
const STRIKES: u8 = 2;

/// The rows that one side has under a key.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Tally {
    pub rows: u64,
    sum: u128,
}

impl Tally {
    pub fn add(&mut self, digest: u128) {
        (self.rows, self.sum) = (self.rows + 1, self.sum.wrapping_add(digest));
    }
}

#[derive(Default)]
pub struct Suspect {
    pub identity: u128,
    /// As each was last seen.
    pub source: Tally,
    pub copy: Tally,
    pub clue: Clue,
    /// `None` if only a read of the whole table finds it at the source.
    pub source_keys: Option<Vec<SourceKey>>,
    pub label: Option<String>,
    strikes: u8,
    /// Either side, in this round.
    has_changed: bool,
    /// In any round.
    has_copy_changed: bool,
}

impl Suspect {
    pub fn new(identity: u128, source: Tally, copy: Tally, clue: Clue) -> Self {
        Self { identity, source, copy, clue, ..Self::default() }
    }

    pub fn see_copy(&mut self, copy: Tally) {
        let is_new = std::mem::replace(&mut self.copy, copy) != copy;
        self.has_changed |= is_new;
        self.has_copy_changed |= is_new;
    }

    pub fn see_source(&mut self, source: Tally) {
        self.has_changed |= std::mem::replace(&mut self.source, source) != source;
    }

    pub fn is_cleared(&self) -> bool {
        self.source == self.copy
    }

    /// Returns whether the difference is now certain.
    pub fn end_round(&mut self) -> bool {
        self.strikes = if std::mem::take(&mut self.has_changed) { 0 } else { self.strikes + 1 };
        self.strikes >= STRIKES
    }

    /// After the last round, whether the copy has followed none of the source's changes, though they were delivered.
    pub fn is_stuck(&self) -> bool {
        !self.has_copy_changed
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn row(digest: u128) -> Tally {
        Tally { rows: 1, sum: digest }
    }

    /// The round that makes it certain, if each has one look at the copy and the source.
    fn certain_at(looks: &[(u128, u128)]) -> Option<usize> {
        let mut suspect = Suspect::new(0, row(1), row(0), Clue::default());
        looks.iter().position(|&(copy, source)| {
            suspect.see_copy(row(copy));
            suspect.see_source(row(source));
            suspect.end_round()
        })
    }

    #[test]
    fn a_difference_needs_two_rounds_in_a_row_in_which_nothing_changes() {
        assert_eq!(certain_at(&[(0, 1), (0, 1)]), Some(1));
        assert_eq!(certain_at(&[(0, 1), (0, 2), (0, 2), (0, 2)]), Some(3));
        assert_eq!(certain_at(&[(2, 1), (3, 1), (4, 1), (5, 1)]), None);
    }

    #[test]
    fn a_changing_source_excuses_only_a_copy_that_changes_too() {
        let mut suspect = Suspect::new(0, row(1), row(0), Clue::default());
        for (copy, source, is_stuck) in [(0, 2, true), (0, 3, true), (3, 4, false), (3, 5, false)] {
            suspect.see_copy(row(copy));
            suspect.see_source(row(source));
            assert_eq!((suspect.end_round(), suspect.is_stuck()), (false, is_stuck));
        }
    }
}
