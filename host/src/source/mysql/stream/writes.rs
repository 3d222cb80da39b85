//! Writes that are logged as statements. Their rows are not in the log, so one that may have changed a captured table
//! stops the run.
//!
//! A write can reach other tables through views, triggers and functions. Those are followed by the names in their
//! bodies, as the catalog has them now. A view or a called function whose body is hidden may reach any table.

use std::collections::BTreeSet;

use super::statement::Read;
use super::{Log, Place};
use crate::error::{Error, Result};
use crate::source::mysql::catalog::{Program, ProgramKind};
use crate::source::mysql::ddl::{Body, Statement};
use crate::source::mysql::schema::{Entry, Name};

#[derive(Default)]
pub struct Writes {
    /// Read at the first need after each other statement.
    programs: Option<Vec<Program>>,
    warned_of: BTreeSet<Name>,
}

impl Writes {
    pub(super) async fn refuse(&mut self, log: &Log, read: &Read, place: Place<'_>) -> Result<()> {
        let fault = |table: &Name, how: String| {
            let what = format!(
                "{how} as a statement, not as rows. Set binlog_format = ROW, on the server and in every session, and \
                 afterwards run `tailrace snapshot start {table} --replace`"
            );
            Err(place.skippable(table, Error::failure(what)))
        };
        let (targets, is_call) = match &read.statement {
            Statement::Write { targets, .. } => (&targets[..], false),
            Statement::Call(function) => (std::slice::from_ref(function), true),
            Statement::Create { name, temporary: false, body: Ok(Body::Select), .. }
                if log.schema.selects(&log.selection, &log.schema.fold(name)) =>
            {
                return fault(name, "its first rows are logged".into());
            }
            _ => {
                self.programs = None;
                return Ok(());
            }
        };
        for target in targets.iter().map(|name| log.schema.fold(name)) {
            if !is_call && log.captured(&target).is_some() {
                return fault(&target, "it is logged".into());
            }
            if target.is_system() {
                continue;
            }
            let programs = match &mut self.programs {
                Some(programs) => programs,
                none => none.insert(log.access.catalog.programs().await?),
            };
            let is_opaque = is_call || log.schema.entry(&target) == Some(&Entry::Other);
            if let Some(table) = reached(log, programs, &target, is_opaque, &read.text.to_lowercase()) {
                return fault(&table, format!("a use of {target}, which may change it, is logged"));
            }
            if self.warned_of.insert(target.clone()) {
                tracing::warn!(
                    "a write to {target} is logged as a statement. It is not captured, but a trigger or a function \
                     that the account can't see could have changed a table that is; set binlog_format = ROW in every \
                     session"
                );
            }
        }
        Ok(())
    }
}

/// A captured table that the statement may change by way of `target`.
fn reached(log: &Log, programs: &[Program], target: &Name, is_opaque: bool, statement: &str) -> Option<Name> {
    let is_called = |program: &Program| program.kind == ProgramKind::Routine && mentions(statement, &program.name);
    let (mut run, mut rest): (Vec<&Program>, Vec<_>) =
        programs.iter().partition(|each| each.name == *target || is_called(each));
    if is_opaque && run.is_empty() {
        return log.find_captured(|_| true);
    }
    while let Some(Program { body, .. }) = run.pop() {
        if let Some(table) = log.find_captured(|table| body.is_empty() || mentions(body, table)) {
            return Some(table);
        }
        run.extend(rest.extract_if(.., |other| mentions(body, &other.name)));
    }
    None
}

/// Whether text in lower case holds the name, without its database, as a whole word.
pub fn mentions(text: &str, name: &Name) -> bool {
    let (word, is_word) =
        (name.table.to_lowercase(), |character: char| character.is_alphanumeric() || character == '_');
    text.match_indices(&word)
        .any(|(at, _)| !text[..at].ends_with(is_word) && !text[at + word.len()..].starts_with(is_word))
}
