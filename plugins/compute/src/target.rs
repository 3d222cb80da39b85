//! One computed column of one table.

use tailrace_expression::{Answer, Expression, Outcome, Rows, WHOLE_ROWS};
use tailrace_sdk::{ColumnId, Image, Op, Value};

use crate::kind::Kind;

pub struct Target {
    pub id: ColumnId,
    pub name: String,
    pub kind: Kind,
    pub nullable: bool,
}

impl Target {
    /// Its values before and after a change. An error is the reason to reject the change.
    pub fn images(&self, expression: &Expression, rows: &Rows, nth: usize) -> Result<(Value, Value), String> {
        let value = |image: Image, op: Option<Op>| self.value(rows.evaluate(expression, nth, image, op));
        // With a key the old value is not needed, and an update that mends a bad row must get through.
        let before = |op: Option<Op>| match value(Image::Before, op) {
            Err(reason) if rows.table.key.is_empty() => Err(format!("in the old row, {reason}")),
            old => Ok(old.unwrap_or(Value::Absent)),
        };
        let (_, op) = rows.changes[nth];
        Ok(match op {
            Op::Read | Op::Insert => (Value::Absent, value(Image::After, Some(op))?),
            // The log does not say which op made the old row.
            Op::Update => (before(None)?, value(Image::After, Some(op))?),
            Op::Delete => (before(Some(op))?, Value::Absent),
            Op::Truncate | Op::Schema | Op::Drop => (Value::Absent, Value::Absent),
        })
    }

    fn value(&self, outcome: Outcome) -> Result<Value, String> {
        let name = &self.name;
        match outcome {
            Outcome::Known(Answer::Null) if self.nullable => Ok(Value::Null),
            Outcome::Known(Answer::Null) => Err(format!("`{name}` gives null, but replaces a NOT NULL column")),
            Outcome::Known(answer) => self.kind.hold(&answer).ok_or_else(|| {
                format!("the {} that `{name}` gives does not fit the type {}", answer.type_of(), self.kind.name())
            }),
            // What is omitted has not changed, so neither has the result.
            Outcome::Omitted => Ok(Value::Absent),
            Outcome::Unknown => Err(format!("`{name}` needs a value that the log omitted; {WHOLE_ROWS}")),
            Outcome::Failed(reason) => Err(format!("`{name}` fails: {reason}")),
        }
    }
}
