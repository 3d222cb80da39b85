//! Tests the server's settings, the account's grants and the tables, and says how to mend each fault.

use std::sync::Arc;

use super::binlog::{From, Point, Until};
use super::catalog::{Found, Head, Server};
use super::record::Record;
use super::schema::{Definition, Entry, Fallback, Name, Role, Schema};
use super::stream::cascade_warning;
use super::value::constant;
use super::{Access, resume};

use crate::checkpoint::Saved;
use crate::config::{SourceConfig, Start};
use crate::error::{Error, Result};
use crate::source::{Survey, stored_record};

const LEAST_RETENTION: f64 = 86_400.0;

impl Access {
    pub(super) async fn survey(&self, config: &SourceConfig, saved: &Saved, beginning: &Start) -> Result<Survey> {
        stored_record::<Record>(saved)?;
        let server = &self.catalog.server;
        let version = server.variable("version").split('-').next().unwrap_or_default();
        let mut survey = Survey {
            server: format!("{} {version} at {}", server.product(), self.connector.place()?),
            ..Survey::default()
        };
        check_settings(server, &mut survey);

        let account = self.catalog.value("SELECT CURRENT_USER()").await?;
        let quote = |part: &str| format!("'{}'", part.replace('\'', "''"));
        let account =
            account.rsplit_once('@').map_or(quote(&account), |(user, host)| format!("{}@{}", quote(user), quote(host)));
        let head = if server.variable("log_bin") == "ON" { self.check_log(&account, &mut survey).await? } else { None };
        if head.is_some() {
            survey.faults.extend(self.catalog.check_relaying().await.err());
        }
        let mut start = None;
        if survey.faults.is_empty() && saved.checkpoint.is_some() {
            start = self.check_position(saved).await.map_err(|fault| survey.faults.push(fault)).ok();
        } else if survey.faults.is_empty() {
            survey.faults.extend(self.locate_start(beginning, saved).await.err());
        }

        let tables = self.check_tables(config, saved, &account, &mut survey).await?;
        for (name, definition) in &tables {
            self.check_table(name, definition, config, &mut survey).await?;
        }
        survey.shapes = self.identify(&tables, saved, start.filter(|_| self.has_transforms)).await?;
        self.survey_move(saved, &config.tables, &mut survey)?;
        head.iter().for_each(|head| check_filters(head, &mut survey));
        Ok(survey)
    }

    /// Returns where the stream will go on in this server's log.
    async fn check_position(&self, saved: &Saved) -> Result<Point> {
        let watermarks: Vec<_> = saved.sinks.values().map(|sink| sink.watermark.clone()).collect();
        let position = match self.attach(saved, Until::End).await? {
            Some(_) => resume::stored(saved)?.1.position.clone(),
            None => self.relocate(saved, &watermarks).await?.0.checkpoint.position,
        };
        Ok(Point::of(&position)?.0)
    }

    async fn check_log(&self, account: &str, survey: &mut Survey) -> Result<Option<Head>> {
        let mut lacks = |grant: &str| {
            survey.faults.push(Error::setup(format!(
                "the account may not read the binlog; run: GRANT {grant} ON *.* TO {account};"
            )));
        };
        let head = match self.catalog.server.head(&mut &*self.catalog).await {
            Err(refusal) if refusal.is_denied() => None,
            head => Some(head?),
        };
        if head.is_none() {
            lacks("REPLICATION CLIENT");
        }
        // Without a name the server begins with its oldest binlog.
        let point = head.as_ref().map(|head| head.point.clone()).unwrap_or_default();
        match self.scan(From::Point(&point.at(point.offset.max(4)))).await?.next().await {
            Err(refusal) if refusal.is_denied() => lacks("REPLICATION SLAVE"),
            outcome => drop(outcome?),
        }
        Ok(head)
    }

    /// Returns the tables to capture.
    async fn check_tables(
        &self,
        config: &SourceConfig,
        saved: &Saved,
        account: &str,
        survey: &mut Survey,
    ) -> Result<Vec<(Name, Arc<Definition>)>> {
        let (mut visible, mut tables) = (Schema::default(), Vec::new());
        for listed in self.catalog.tables(false).await?.into_iter().filter(|listed| listed.is_table) {
            visible.set(&listed.name, Some(Entry::Unknown(String::new())));
        }
        let databases = self.catalog.databases().await?;
        let grant = |database: &str| format!("GRANT SELECT ON {}.* TO {account};", super::sql::identifier(database));
        let named = self.connector.database()?;
        if let Some(named) =
            named.as_ref().filter(|named| databases.iter().all(|(name, _)| !name.eq_ignore_ascii_case(named)))
        {
            let what = format!(
                "the database {named} does not exist, or the account may not read it; if it exists, run: {}",
                grant(named)
            );
            survey.faults.push(Error::setup(what));
        }

        let was_captured = saved.tables.values().map(|table| table.shape.to_string());
        let names: Vec<String> = visible.names().map(Name::to_string).chain(was_captured).collect();
        let (faults, warnings) = config.tables.unmatched(&names, named.as_deref().unwrap_or("database"));
        survey.faults.extend(faults);
        survey.warnings.extend(warnings);
        for name in visible.names().filter(|name| visible.selects(&config.tables, name)) {
            match self.catalog.find(name).await? {
                Found::Entry(Entry::Table(definition)) if self.catalog.may_read(name).await? => {
                    tables.push((name.clone(), definition))
                }
                Found::Entry(Entry::Table(_)) | Found::Denied => {
                    survey.faults.push(Error::setup(format!(
                        "the account may not read all of {name}; run: {}",
                        grant(&name.database)
                    )));
                }
                Found::Entry(Entry::Unknown(reason)) => {
                    survey.unfit.push(name.to_string());
                    survey
                        .faults
                        .push(Error::setup(format!("{name} can't be captured: {reason}. Add it to `exclude`")));
                }
                Found::Entry(Entry::Other) | Found::Missing | Found::Locked => {}
            }
        }
        Ok(tables)
    }

    async fn check_table(
        &self,
        name: &Name,
        definition: &Definition,
        config: &SourceConfig,
        survey: &mut Survey,
    ) -> Result<()> {
        let server = &self.catalog.server;
        survey.warnings.extend(definition.cascades.then(|| cascade_warning(name)));
        if server.variable("binlog_row_image") != "FULL" && !config.reselect {
            let codecs = self.catalog.codecs(definition, server.dialect.version).await?;
            let may_be_left_out = |(column, codec): &(&super::schema::Column, _)| {
                let is_required =
                    column.default == Fallback::Implicit && column.role == Role::Plain || column.role == Role::Counter;
                !is_required && constant(column, codec).is_none()
            };
            let columns: Vec<&str> = definition
                .columns
                .iter()
                .zip(codecs)
                .filter(may_be_left_out)
                .map(|(column, _)| &*column.name)
                .collect();
            survey.warnings.extend((!columns.is_empty()).then(|| {
                format!(
                    "{name}: the default of {} is not a constant, so it is omitted from an insert that leaves it out. \
                     Set binlog_row_image = FULL, or `source.reselect = true`",
                    columns.join(", ")
                )
            }));
        }
        Ok(())
    }
}

fn check_settings(server: &Server, survey: &mut Survey) {
    let (mariadb, version) = (server.dialect.mariadb, server.dialect.version);
    let lasting = |setting: &str| match !mariadb && version >= 80000 {
        true => format!("run: SET PERSIST {setting};"),
        false => format!("run: SET GLOBAL {setting}; and put that setting in the server's option file"),
    };
    if mariadb && version < 101_100 {
        survey.warnings.push("tailrace is tested on MariaDB 10.11, and this server is older".into());
    }
    let mut fault = |message: String| survey.faults.push(Error::setup(message));

    if version < 50_700 {
        fault("this server is too old; tailrace needs MySQL 5.7 at least".into());
    }
    if server.variable("log_bin") != "ON" {
        fault(
            "log_bin is OFF; put `log_bin = binlog` and `server_id = 1` under [mysqld] in the server's option file, \
             and restart it"
                .into(),
        );
    } else if server.variable("server_id") == "0" {
        fault(format!("server_id is 0, so the server sends its binlog to no one; {}", lasting("server_id = 1")));
    }
    if let format @ ("STATEMENT" | "MIXED") = server.variable("binlog_format") {
        fault(format!(
            "binlog_format is {format}; {}, and then reconnect the applications",
            lasting("binlog_format = 'ROW'").trim_end_matches(';')
        ));
    }

    let mut warn = |message: String| survey.warnings.push(message);
    if let image @ ("MINIMAL" | "NOBLOB") = server.variable("binlog_row_image") {
        warn(format!(
            "binlog_row_image is {image}, so changes omit columns; for whole rows, {}",
            lasting("binlog_row_image = 'FULL'")
        ));
    }
    let number = |name: &str| server.variable(name).parse::<f64>().ok().filter(|&number| number > 0.0);
    let retention = number("binlog_expire_logs_seconds").or(number("expire_logs_days").map(|days| days * 86_400.0));
    if let Some(seconds) = retention
        .filter(|&seconds| seconds < LEAST_RETENTION && server.variable("binlog_expire_logs_auto_purge") != "OFF")
    {
        warn(format!(
            "the binlog's retention is {seconds} s, and a pipeline that is stopped for longer must read its tables \
             again; {}",
            lasting("binlog_expire_logs_seconds = 604800")
        ));
    }
    if server.variable("max_prepared_stmt_count") == "0" {
        survey.faults.push(Error::setup(format!(
            "snapshots need a prepared statement for each worker; {}",
            lasting("max_prepared_stmt_count = 16382")
        )));
    }
}

fn check_filters(Head { only, ignored, .. }: &Head, survey: &mut Survey) {
    let mut databases: Vec<&String> = survey.shapes.iter().map(|shape| &shape.schema).collect();
    databases.dedup();
    let (option, list) = if only.is_empty() { ("binlog-ignore-db", ignored) } else { ("binlog-do-db", only) };
    for database in databases.into_iter().filter(|database| list.contains(database) == only.is_empty()) {
        survey.faults.push(Error::setup(format!(
            "{option} keeps the database {database} out of the binlog; take that option out of the server's option \
             file, and restart it"
        )));
    }
    if !list.is_empty() {
        survey.warnings.push(format!(
            "{option} is set, so a schema change is logged only if its session's default database passes; `USE` the \
             table's database before one"
        ));
    }
}
