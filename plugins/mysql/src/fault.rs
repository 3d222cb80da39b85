//! What the server's errors and warnings mean. Its messages may quote values, so a refusal is put in other words.

use tailrace_copy::{Refusal, Table};
use tailrace_sdk::{Failure, mysql};

pub const UNKNOWN_DATABASE: u16 = 1049;
pub const UNKNOWN_TABLE: u16 = 1146;
/// An overflow in an expression, which only the guard of an upsert can cause.
const GUARD: u16 = 1690;

/// An error or a warning.
pub struct Fault {
    /// 0 if it is not the server's answer.
    pub code: u16,
    pub message: String,
    pub is_lasting: bool,
}

impl From<mysql::Error> for Fault {
    fn from(error: mysql::Error) -> Self {
        Self { code: error.code(), message: error.message(), is_lasting: error.lasting() }
    }
}

impl Fault {
    /// A warning about the statement's form, or its cost.
    pub fn is_harmless(&self) -> bool {
        matches!(self.code, 1287 | 1592 | 1681 | 3170)
    }

    /// What is wrong with a value, if that is the trouble.
    pub fn of_value(&self) -> Option<&'static str> {
        Some(match self.code {
            1048 | 1138 | 1263 => "is null, which the destination does not allow",
            1062 | 1586 | 1859 | GUARD => "is that of another row, in a unique index",
            1118 | 1301 | 3150 | 3151 => "is too large",
            1264 | 1441 | 1916 => "is out of range",
            1265 => "would be cut short or changed",
            1267 | 1270 | 1271 | 1300 | 1977 | 3854 | 3988 => "has a character that the destination lacks",
            1292 | 1366 | 1367 | 1411 | 1525 | 1918 => "is not valid there",
            1364 => "is missing, and there is no default",
            1406 => "is too long",
            1416 | 3037 | 3643 | 4079 => "is no geometry that the destination takes",
            1451 | 1452 => "breaks a foreign key",
            1526 | 1591 => "has no partition",
            1644 => "is refused by a trigger",
            3140 | 3141 | 3144 | 3146 | 3156..=3158 | 3903..=3907 => "is not JSON that the destination takes",
            3819 | 4025 => "fails a check constraint",
            _ => return None,
        })
    }

    pub fn refusal(&self, table: &Table) -> Refusal {
        let fault = format!("{} (error {})", self.of_value().unwrap_or("draws a warning"), self.code);
        let is_named = |name: &str| {
            let mentions = [format!("olumn '{name}'"), format!("Field '{name}'"), format!(".`{name}` at row")];
            mentions.iter().any(|mention| self.message.contains(mention))
        };
        match table.fields.iter().find(|field| is_named(&field.held.name)) {
            Some(field) => Refusal::of(field, &fault),
            None => Refusal(format!("a value for {} {fault}", table.name)),
        }
    }

    /// Beyond those that the client knows to pass: a lack of disk or memory, a commit that a cluster has undone, and a
    /// table that has changed under the sink.
    fn is_passing(&self) -> bool {
        let lacks_room = matches!(self.code, 3 | 1021 | 1026 | 1030 | 1037 | 1041 | 1114 | 1197 | 1206);
        let is_undone = matches!(self.code, 1020 | 1180 | 1305 | 1614 | 1792 | 3100 | 3101);
        !self.is_lasting || lacks_room || is_undone || matches!(self.code, 1054 | UNKNOWN_TABLE | 1412)
    }

    fn is_denial(&self) -> bool {
        matches!(self.code, 1044 | 1142 | 1143 | 1227)
    }

    /// For a statement with values in it.
    pub fn scrubbed(mut self) -> Self {
        if self.code != 0 && !self.is_denial() && !self.is_passing() {
            self.message.truncate(self.message.find(['\'', '"']).unwrap_or(self.message.len()));
        }
        self
    }

    /// `task` is what could not be done.
    pub fn failure(self, task: &str) -> Failure {
        let cause = self.of_value().map_or_else(|| self.message.trim_end().into(), |fault| format!("a value {fault}"));
        let code = if self.code == 0 { String::new() } else { format!(" (error {})", self.code) };
        let remedy = match self.is_denial() {
            true => "; the sink's user needs SELECT, INSERT, UPDATE, DELETE, CREATE, ALTER and DROP",
            false => "",
        };
        let message = format!("can't {task}: {cause}{code}{remedy}");
        if self.is_passing() { Failure::BufferLost(message) } else { Failure::Fatal(message) }
    }
}
