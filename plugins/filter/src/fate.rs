//! What the condition makes of one change.
//!
//! The sinks hold a row if the condition was true of it. Where the log does not say whether it was, the change is sent
//! in a form that is right either way: consumers upsert an update, and ignore the delete of a key that they lack.

use tailrace_expression::{Answer, Expression, Outcome, Rows, WHOLE_ROWS};
use tailrace_sdk::{Image, Op};

pub enum Fate {
    Passes,
    LeftOut,
    Enters,
    /// An update that passes, of a row that the sinks may lack.
    MayEnter,
    Leaves,
}

impl Fate {
    /// An error is the reason to reject the change.
    pub fn of(condition: &Expression, rows: &Rows, nth: usize, corrects: bool) -> Result<Self, String> {
        let (_, op) = rows.changes[nth];
        let holds = |image: Image, op: Option<Op>| truth(rows.evaluate(condition, nth, image, op));
        let is_in = || holds(Image::After, Some(op));
        // Without a key, no form is right either way.
        let was_in = || match holds(Image::Before, Some(op)) {
            Err(reason) if rows.table.key.is_empty() => Err(format!("in the old row, {reason}")),
            verdict => Ok(verdict.ok()),
        };
        Ok(match op {
            Op::Read | Op::Insert if is_in()? => Self::Passes,
            // A row that fails only for being a `read` is no less in the source.
            Op::Read if corrects && holds(Image::After, None) == Ok(false) => Self::Leaves,
            Op::Read | Op::Insert => Self::LeftOut,
            Op::Update => match (is_in()?, was_in()?) {
                (true, Some(true)) => Self::Passes,
                (true, Some(false)) => Self::Enters,
                (true, None) => Self::MayEnter,
                (false, Some(false)) => Self::LeftOut,
                (false, Some(true) | None) => Self::Leaves,
            },
            Op::Delete if was_in()? == Some(false) => Self::LeftOut,
            Op::Delete | Op::Truncate | Op::Schema | Op::Drop => Self::Passes,
        })
    }
}

fn truth(outcome: Outcome) -> Result<bool, String> {
    Err(match outcome {
        Outcome::Known(Answer::Bool(truth)) => return Ok(truth),
        Outcome::Known(Answer::Null) => {
            "`where` gives null; compare a nullable column, as in `row.NAME == true`".into()
        }
        Outcome::Known(other) => format!("`where` gives {}, not true or false", other.type_of()),
        Outcome::Omitted | Outcome::Unknown => format!("`where` needs a value that the log omitted; {WHOLE_ROWS}"),
        Outcome::Failed(reason) => format!("`where` fails: {reason}"),
    })
}
