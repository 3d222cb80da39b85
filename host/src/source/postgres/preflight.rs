//! Everything that can be checked without changing anything. Each fault comes with its fix.

use serde::Deserialize;

use super::catalog::{Catalog, Entry, Publication};
use super::fitness::{self, Obstacle};
use super::tracked::Table;
use super::{Postgres, Record, failover};
use crate::checkpoint::Saved;
use crate::config::Start;
use crate::error::{Error, Result};
use crate::source::{Survey, stored_record};

const SERVER: &str = "SELECT split_part(current_setting('server_version'), ' ', 1) AS version,
    quote_ident(current_database()) AS database, quote_ident(current_user) AS user,
    current_setting('wal_level') AS wal_level, pg_is_in_recovery() AS standby,
    current_setting('hot_standby_feedback')::bool AS feeds_back,
    has_database_privilege(current_database(), 'CREATE') AS may_create,
    current_setting('max_replication_slots')::int - (SELECT count(*) FROM pg_replication_slots) AS free_slots,
    current_setting('max_slot_wal_keep_size') = '-1' AS unlimited_slots";

#[derive(Deserialize)]
struct Server {
    version: String,
    database: String,
    user: String,
    wal_level: String,
    standby: bool,
    feeds_back: bool,
    may_create: bool,
    free_slots: i64,
    unlimited_slots: bool,
}

impl Postgres {
    pub(super) async fn preflight(&mut self, saved: &Saved, start: &Start) -> Result<Survey> {
        let catalog = self.catalog().await?;
        if catalog.version < 140_000 {
            return Err(Error::setup(format!(
                "tailrace needs PostgreSQL 14 or later; this is {}",
                catalog.version / 10_000
            )));
        }
        let (server, place): (Server, _) = (catalog.row(SERVER).await?, self.connector.place()?);
        let mut survey = Survey {
            server: format!("PostgreSQL {} at {place}, database {}", server.version, server.database),
            ..Survey::default()
        };

        if server.standby && catalog.version < 160_000 {
            return Err(Error::setup(format!(
                "{place} is a standby, which can be a source only from PostgreSQL 16; point `source.url` at the primary"
            )));
        }
        if server.standby && !server.feeds_back {
            survey.warnings.push(
                "the primary's vacuum will invalidate a slot on this standby; run `ALTER SYSTEM SET \
                 hot_standby_feedback = on; SELECT pg_reload_conf();` here"
                    .into(),
            );
        }
        if catalog.charset.is_single_byte() && !catalog.publication_name.is_ascii() {
            // The replication connection converts no text.
            return Err(Error::setup(
                "in this database's character set, the publication's name must be ASCII; rename it",
            ));
        }
        if server.wal_level != "logical" {
            survey.faults.push(Error::setup(format!(
                "wal_level is {}, not logical; run `ALTER SYSTEM SET wal_level = logical;` and restart the server. A \
                 managed service has a setting for it, such as rds.logical_replication",
                server.wal_level
            )));
        }
        if server.unlimited_slots && !self.config.ephemeral {
            survey.warnings.push(
                "nothing limits the log that a slot can hold, so a long stop can fill the server's disk; consider \
                 `ALTER SYSTEM SET max_slot_wal_keep_size = '50GB';`"
                    .into(),
            );
        }
        if !server.standby && !self.config.ephemeral {
            survey.warnings.extend(failover::warning(&catalog).await?);
        }
        match self.replication().await {
            Ok(wire) => self.spare = Some(wire),
            Err(fault) => survey.faults.push(explain_replication(fault, &server)),
        }

        let publication = catalog.publication().await?;
        if saved.checkpoint.is_none() {
            let fault = self.first_slot_fault(&catalog, saved, &server, publication.is_some()).await?;
            let fault = if fault.is_some() { fault } else { self.find_start(&catalog, start).await.err() };
            survey.faults.extend(fault);
            survey.faults.extend(publication_fault(&catalog, publication.as_ref()));
        } else if self.spare.is_some()
            && let Err(fault) = self.verify(&catalog, saved).await
        {
            // What else is amiss follows from this.
            survey.faults.push(fault);
            return Ok(survey);
        }
        if let Some(withheld) =
            publication.as_ref().map(|found| found.withheld.join(", ")).filter(|ops| !ops.is_empty())
        {
            survey.warnings.push(format!(
                "the publication leaves out {withheld}, so the sinks' rows will drift from the source's"
            ));
        }
        survey_names(&catalog, saved, &mut survey).await?;
        self.survey_tables(&catalog, (saved, start), publication, &server, &mut survey).await?;
        Ok(survey)
    }

    async fn first_slot_fault(
        &self,
        catalog: &Catalog,
        saved: &Saved,
        server: &Server,
        published: bool,
    ) -> Result<Option<Error>> {
        let name = &self.record.slot;
        let stored = stored_record::<Record>(saved)?.filter(|stored| stored.server == self.record.server);
        let is_reset = saved.pipeline.is_some();
        if let Some(fault) = stored.as_ref().filter(|_| is_reset).and_then(|stored| self.check_names(stored).err()) {
            return Ok(Some(fault));
        }
        let begun = stored.is_some_and(|stored| stored.slot == *name && (is_reset || !stored.adopts_slot));
        // A reset makes its slot anew, also one that was adopted.
        let adopts = self.record.adopts_slot && !is_reset;
        let may_replace = begun || is_reset && self.record.adopts_slot;
        Ok(Some(Error::setup(match (catalog.slot(name).await?, adopts) {
            (None, true) => {
                format!("there is no slot {name} to adopt; leave out `source.slot`, and tailrace makes its own")
            }
            (Some(slot), true) if !slot.suits => {
                format!("the slot {name} is for another database, or not for pgoutput")
            }
            (Some(slot), true) if slot.invalidated => format!("the slot {name} has lost its log, and can't be adopted"),
            (Some(_), true) if !published && catalog.manages_publication => {
                format!("the slot {name} can only be read with a publication as old as it is; set `source.publication`")
            }
            (Some(slot), false) if !slot.suits => {
                format!("another database has a slot {name}; give this pipeline another `name`")
            }
            (Some(_), false) if is_reset && !may_replace => format!(
                "this server has a slot {name} that this state did not make. If no other pipeline uses it, run `SELECT \
                 pg_drop_replication_slot('{name}');`"
            ),
            (Some(_), false) if !may_replace => format!(
                "the slot {name} exists, but this pipeline has no state. If it is another pipeline's, give this one \
                 another `name`. If the state was lost, run `tailrace state restore FILE`, go on from the slot with \
                 `source.slot = \"{name}\"`, or start afresh with `tailrace teardown`"
            ),
            (None, false) if server.free_slots <= 0 => "there is no free replication slot; drop an unused one with \
                `SELECT pg_drop_replication_slot('…');`, or raise max_replication_slots and restart the server"
                .into(),
            _ => return Ok(None),
        })))
    }

    async fn survey_tables(
        &self,
        catalog: &Catalog,
        (saved, start): (&Saved, &Start),
        publication: Option<Publication>,
        server: &Server,
        survey: &mut Survey,
    ) -> Result<()> {
        let (first_run, is_unplaced) = (saved.pipeline.is_none(), saved.checkpoint.is_none());
        let missing = publication.is_none() && !catalog.manages_publication;
        let may_not_create = publication.is_none() && !server.may_create;
        let (entries, publication) = (catalog.selected().await?, publication.unwrap_or_default());
        let (mut publishable, mut not_owned): (Vec<&Entry>, _) = (Vec::new(), None);
        for entry in &entries {
            let id = entry.listed.oid.into();
            let captured = saved.tables.get(&id).is_some_and(|table| table.captured);
            let is_read = if is_unplaced { start.takes_snapshot() } else { !captured || saved.jobs.contains_key(&id) };
            // A transform's config may name a table that is left out for now.
            survey.shapes.push(Table::from(entry).shape);
            match fitness::obstacle(entry, catalog, &publication) {
                None => {}
                Some((Obstacle::NotOwned, fault)) if first_run => not_owned = not_owned.or(Some(fault)),
                Some((Obstacle::Unpublished, _)) if missing => {}
                Some((obstacle, fault)) => {
                    survey.unfit.extend((obstacle == Obstacle::Identity).then(|| entry.listed.full_name()));
                    let named = catalog.selection.names(&entry.listed.full_name()) && obstacle != Obstacle::Unpublished;
                    match first_run && (named || obstacle == Obstacle::Identity && !self.config.ephemeral) {
                        true => survey.faults.push(Error::setup(fault)),
                        false => survey.left_out.push(fitness::left_out(&fault)),
                    }
                    continue;
                }
            }
            match fitness::unreadable(entry).filter(|_| is_read) {
                Some(fault) if first_run || captured => survey.faults.push(Error::setup(fault)),
                Some(fault) => survey.left_out.push(fitness::left_out(&fault)),
                None if is_read && entry.thinned => survey.faults.push(Error::setup(fitness::thinned(&entry.quoted))),
                None => {}
            }
            if entry.partitioned && entry.key().is_empty() {
                survey.warnings.push(format!(
                    "{} has no key, and a new partition does not inherit REPLICA IDENTITY FULL; set that as each is \
                     made, or its updates will fail",
                    entry.quoted
                ));
            }
            publishable.push(entry);
        }

        let (name, creation) = (&catalog.publication_name, catalog.creation(&publishable).await?);
        let setting = if self.config.ephemeral { "--publication" } else { "source.publication" };
        let fault = match not_owned {
            _ if server.standby && catalog.manages_publication => format!(
                "a standby can't keep a publication up to date. Run this on the primary, unless it is there, and set \
                 `{setting}` to {name}:\n{creation}"
            ),
            _ if !is_unplaced => return Ok(()),
            _ if missing => format!("there is no publication {name}; the tables' owner can make it with:\n{creation}"),
            Some(fault) => format!("{fault}. Have the owner run this, and set `{setting}` to {name}:\n{creation}"),
            None if may_not_create => format!(
                "the user can't create a publication; run `GRANT CREATE ON DATABASE {} TO {};`, or set `{setting}`",
                server.database, server.user
            ),
            None => return Ok(()),
        };
        survey.faults.push(Error::setup(fault));
        Ok(())
    }
}

async fn survey_names(catalog: &Catalog, saved: &Saved, survey: &mut Survey) -> Result<()> {
    // A table that was dropped or renamed since the last run still has its events to give.
    let (listed, known) = (catalog.list().await?, saved.tables.values().map(|table| table.shape.to_string()));
    let names: Vec<String> = listed.iter().map(|table| table.full_name()).chain(known).collect();
    let (faults, warnings) = catalog.selection.unmatched(&names, "public");
    survey.faults.extend(faults);
    survey.warnings.extend(warnings);
    for table in listed.iter().filter(|table| table.is_partition && !saved.tables.contains_key(&table.oid.into())) {
        if catalog.selection.names(&table.full_name()) {
            survey
                .faults
                .push(Error::setup(format!("{} is a partition; list its root table in `tables`", table.full_name())));
        }
    }
    Ok(())
}

fn explain_replication(fault: Error, server: &Server) -> Error {
    let fix = if fault.message.contains("max_wal_senders") {
        "raise max_wal_senders and restart the server".into()
    } else if fault.message.contains("WAL sender") || fault.message.contains("walsender") {
        format!("run `ALTER ROLE {0} REPLICATION;` (on Amazon RDS, `GRANT rds_replication TO {0};`)", server.user)
    } else {
        return fault;
    };
    Error::setup(format!("{fault}; {fix}"))
}

/// For a first run with a publication of tailrace's own.
fn publication_fault(catalog: &Catalog, found: Option<&Publication>) -> Option<Error> {
    let name = &catalog.publication_name;
    let fault = match found {
        _ if !catalog.manages_publication => return None,

        Some(found) if *found != Publication::default() => {
            format!(
                "the publication {name} exists, and is not one that tailrace made; set `source.publication` to use \
                 it as it is"
            )
        }
        _ => return None,
    };
    Some(Error::setup(fault))
}
