//! The sink that keeps a copy in PostgreSQL.

mod address;
mod arrays;
mod binary;
mod catalog;
mod definitions;
mod fault;
mod load;
mod login;
mod messages;
mod reading;
mod session;
mod statements;
mod types;
mod values;
mod wire;

use postgres_protocol::escape::{escape_identifier, escape_literal};
use tailrace_copy::{
    Config, Database, Definition, Existing, Filter, Name, Reader, Source, Spec, Table, Verdict, Work, Writer,
};
use tailrace_sdk::{Description, Failure, Result, Value};

use crate::address::Address;
use crate::session::Session;

const LONGEST_NAME: usize = 63;
/// For a role named `tailrace`, the schema of the bookkeeping would come first once it is made.
const DEFAULT_SCHEMA: &str = "SELECT name FROM unnest(current_schemas(false)) WITH ORDINALITY path (name, place)
    ORDER BY name = 'tailrace', place LIMIT 1";

struct Postgres {
    address: Address,
    session: Session,
    source: Source,
    bookkeeping: Name,
    /// Where the tables of a source without schemas go.
    schema: String,
}

fn qualified(name: &Name) -> String {
    format!("{}.{}", escape_identifier(&name.schema), escape_identifier(&name.table))
}

/// For a statement that finds rows.
fn alone(table: &Table) -> String {
    format!("{}{}", if table.has_heirs { "ONLY " } else { "" }, qualified(&table.name))
}

fn turn_key(name: &str) -> String {
    format!("hashtextextended('tailrace turn ' || {}, 0)", escape_literal(name))
}

/// `schema` is for a name that has none.
fn bookkeeping(config: &Config, schema: &str) -> Result<Name> {
    let name = config.bookkeeping.as_deref().unwrap_or("tailrace.bookkeeping");
    let (schema, table) = name.split_once('.').unwrap_or((schema, name));
    match Postgres::takes_name(schema) && Postgres::takes_name(table) {
        true => Ok(Name { schema: schema.into(), table: table.into() }),
        false => Err(Failure::bad_config("bookkeeping", "must be `schema.table`, each of 1 to 63 bytes")),
    }
}

impl Database for Postgres {
    const NAME: &str = "postgres";
    const COMMITS_DEFINITIONS: bool = false;
    const FOLDS_CASE: bool = false;
    const ORDERS_COLUMNS: bool = false;

    fn review(config: &Config, needs: &Description) -> Result<()> {
        Address::of(config)?.state_needs(needs);
        bookkeeping(config, "public").map(drop)
    }

    fn connect(config: &Config, source: Source) -> Result<Self> {
        let address = Address::of(config)?;
        let mut session = Session::open(&address)?;
        let schema = session.value(DEFAULT_SCHEMA)?.unwrap_or_else(|| "public".into());
        Ok(Self { address, session, source, bookkeeping: bookkeeping(config, &schema)?, schema })
    }

    fn is_captured(&self, name: &Name) -> bool {
        tailrace_sdk::captures(&self.address.url.place(), &self.address.database, &name.schema, &name.table)
    }

    fn claim(&mut self, owner: &str) -> Result<()> {
        self.session.claim(owner)
    }

    fn lock(&mut self, name: &str) -> Result<()> {
        self.session
            .value(&format!("SET LOCAL lock_timeout = '20s'; SELECT pg_advisory_lock({})", turn_key(name)))
            .map(drop)
    }

    fn unlock(&mut self, name: &str) -> Result<()> {
        self.session.value(&format!("SELECT pg_advisory_unlock({})", turn_key(name))).map(drop)
    }

    fn takes_name(name: &str) -> bool {
        (1..=LONGEST_NAME).contains(&name.len()) && !name.contains('\0')
    }

    fn name_for(&self, spec: &Spec) -> Result<Name> {
        let keeps_schema = self.source == Source::Postgres && !spec.schema.is_empty();
        Ok(Name { schema: if keeps_schema { &spec.schema } else { &self.schema }.clone(), table: spec.name.clone() })
    }

    fn bookkeeping(&self) -> Name {
        self.bookkeeping.clone()
    }

    fn types(&mut self, spec: &Spec) -> Result<Vec<String>> {
        spec.columns.iter().map(|column| types::for_column(column, self.source, &mut self.session)).collect()
    }

    fn describe(&mut self, name: &Name) -> Result<Option<Existing>> {
        catalog::describe(name, &mut self.session)
    }

    fn define(&mut self, name: &Name, definition: &Definition) -> Result<()> {
        definitions::run(name, definition, &mut self.session)
    }

    fn send(&mut self, work: &[Work]) -> Result<Verdict> {
        self.session.send(|out| work.iter().try_for_each(|work| statements::write(work, out)))
    }

    fn confirm(&mut self) -> Result<Verdict> {
        self.session.confirm()
    }

    fn commit(&mut self) -> Result<()> {
        self.session.commit()
    }

    fn can_page(_: &Table) -> bool {
        true
    }

    fn select(&mut self, table: &Table, filter: Filter) -> Result<()> {
        self.session.start(&reading::query(table, filter))
    }

    fn selected(&mut self, table: &Table) -> Result<Vec<Vec<Value>>> {
        Ok(reading::values(table, self.session.more_rows()?))
    }
}

tailrace_sdk::export_sink!(Writer<Postgres>);
tailrace_sdk::export_read_back!(Reader<Postgres>);
