//! Keeps a live copy of the source's tables in MySQL or MariaDB.
//!
//! The server alters some values with no more than a warning, and some without one. So a statement that leaves a
//! warning is undone, and the rest are found before they are sent.

mod address;
mod catalog;
mod connection;
mod define;
mod fault;
mod json;
mod reading;
mod rows;
mod server;
mod slot;
mod sql;
mod types;

use tailrace_copy::{
    Config, Database, Definition, Existing, Filter, Name, Reader, Source, Spec, Table, Verdict, Work, Writer,
};
use tailrace_sdk::{Description, Result, Value, captures, export_read_back, export_sink};

use crate::address::Address;
use crate::connection::Connection;
use crate::reading::Reading;

export_sink!(Writer<Mysql>);
export_read_back!(Reader<Mysql>);

struct Mysql {
    connection: Connection,
    source: Source,
    /// The one for all tables, if the URL names one.
    database: Option<String>,
    bookkeeping: Name,
    reading: Reading,
}

impl Database for Mysql {
    const NAME: &'static str = "mysql";
    const COMMITS_DEFINITIONS: bool = true;
    const FOLDS_CASE: bool = true;
    const ORDERS_COLUMNS: bool = true;

    fn review(config: &Config, needs: &Description) -> Result<()> {
        Address::parse(config).map(|address| address.state_needs(needs))
    }

    fn connect(config: &Config, source: Source) -> Result<Self> {
        let address = Address::parse(config)?;
        let connection = Connection::open(&address)?;
        let Address { database, bookkeeping, .. } = address;
        Ok(Self { connection, source, database, bookkeeping, reading: Reading::default() })
    }

    fn is_captured(&self, name: &Name) -> bool {
        captures(&self.connection.place, &name.schema, &name.schema, &name.table)
    }

    fn claim(&mut self, owner: &str) -> Result<()> {
        self.connection.claim(&format!("{} {owner}", self.bookkeeping()))
    }

    fn lock(&mut self, name: &str) -> Result<()> {
        self.connection.lock(&format!("turn {} {name}", self.bookkeeping()))
    }

    fn unlock(&mut self, name: &str) -> Result<()> {
        self.connection.unlock(&format!("turn {} {name}", self.bookkeeping()))
    }

    fn takes_name(name: &str) -> bool {
        sql::is_name(name)
    }

    fn name_for(&self, spec: &Spec) -> Result<Name> {
        Ok(self.connection.server.name(self.database.as_ref().unwrap_or(&spec.schema), &spec.name))
    }

    fn bookkeeping(&self) -> Name {
        self.connection.server.name(&self.bookkeeping.schema, &self.bookkeeping.table)
    }

    fn types(&mut self, spec: &Spec) -> Result<Vec<String>> {
        Ok(types::choose(spec, self.source, &self.connection.server))
    }

    fn describe(&mut self, name: &Name) -> Result<Option<Existing>> {
        catalog::describe(&self.connection, name)
    }

    fn define(&mut self, name: &Name, definition: &Definition) -> Result<()> {
        define::define(&self.connection, name, definition)
    }

    fn send(&mut self, work: &[Work]) -> Result<Verdict> {
        rows::apply(&self.connection, self.source, work)
    }

    /// `send` has waited, and has undone whatever it refused.
    fn confirm(&mut self) -> Result<Verdict> {
        Ok(Ok(()))
    }

    fn commit(&mut self) -> Result<()> {
        self.connection.run("COMMIT")
    }

    fn can_page(table: &Table) -> bool {
        reading::can_page(table)
    }

    fn select(&mut self, table: &Table, filter: Filter) -> Result<()> {
        self.reading = Reading::start(&self.connection, self.source, table, filter)?;
        Ok(())
    }

    fn selected(&mut self, table: &Table) -> Result<Vec<Vec<Value>>> {
        self.reading.next(&self.connection, self.source, table)
    }
}
