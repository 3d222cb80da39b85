//! What kind of statement it is, and which tables it names.

use super::lexer::Token;
use super::parser::{Parsed, Parser};
use super::{Body, Clause, Existing, Statement};
use crate::source::mysql::schema::{Index, IndexKind};

/// Statements that never change a table's shape or rows.
const HARMLESS: &str = "GRANT REVOKE DENY OPTIMIZE REPAIR CHECK FLUSH SET INSTALL UNINSTALL RELEASE CACHE RESET";
/// What can be created, altered, renamed or dropped beside tables and databases.
const OTHER_OBJECTS: &str = "USER ROLE TRIGGER PROCEDURE FUNCTION AGGREGATE EVENT SERVER TABLESPACE UNDO LOGFILE \
    PACKAGE RESOURCE INSTANCE SPATIAL LIBRARY VIEW SEQUENCE";

impl Parser<'_> {
    pub(super) fn statement(&mut self) -> Parsed<Statement> {
        if self.take("SET STATEMENT") {
            while !self.at_end() && !self.take("FOR") {
                self.skip();
            }
        }
        if self.take("CREATE") {
            self.create()
        } else if self.take("ALTER") {
            self.alter()
        } else if self.take("DROP") {
            self.drop()
        } else if self.take("RENAME") {
            self.rename()
        } else if self.take("TRUNCATE") {
            self.take("TABLE");
            Ok(Statement::Truncate(self.table_name()?))
        } else if self.at_end() || self.is_among(HARMLESS) || self.at_analyze_table() {
            Ok(Statement::Harmless)
        } else {
            self.write()
        }
    }

    fn at_analyze_table(&self) -> bool {
        let mut ahead = self.clone();
        ahead.take("ANALYZE") && ahead.is_among("TABLE TABLES LOCAL NO_WRITE_TO_BINLOG")
    }

    fn create(&mut self) -> Parsed<Statement> {
        self.take("OR REPLACE");
        let temporary = self.take("TEMPORARY");
        if self.take_among("DATABASE SCHEMA") {
            let (existing, name) = (self.existing(), self.identifier()?);
            return Ok(Statement::CreateDatabase { name, charset: self.database_charset()?.flatten(), existing });
        }
        if self.take("TABLE") {
            let (existing, name) = (self.existing(), self.table_name()?);
            return Ok(Statement::Create { name, temporary, existing, body: self.body() });
        }
        self.take_among("ONLINE OFFLINE");
        let mut index = self.clone();
        let unique = index.take("UNIQUE");
        index.take_among("FULLTEXT SPATIAL VECTOR");
        if index.take("INDEX") {
            return index.create_index(if unique { IndexKind::Unique } else { IndexKind::Plain });
        }
        self.skip_view_options();
        if !temporary && self.take_among("VIEW SEQUENCE") {
            return Ok(Statement::CreateOther { existing: self.existing(), name: self.table_name()? });
        }
        self.other_object()
    }

    /// Without this clause the statement would have failed if the name were taken, unless it said `OR REPLACE`.
    fn existing(&mut self) -> Existing {
        if self.take("IF NOT EXISTS") { Existing::Keep } else { Existing::Replace }
    }

    fn body(&mut self) -> Parsed<Body> {
        let mut inside = self.clone();
        inside.take_symbol('(');
        if inside.take("LIKE") {
            return Ok(Body::Like(inside.table_name()?));
        }
        let mut clauses = Vec::new();
        if self.at('(') && !self.at_query() {
            self.bracketed(|parser| parser.element(&mut clauses, false))?;
        }
        while !self.at_end() {
            if self.at_query() {
                return Ok(Body::Select);
            }
            if !self.table_option(&mut clauses)? {
                self.skip();
            }
        }
        Ok(Body::Clauses(clauses))
    }

    pub(super) fn at_query(&self) -> bool {
        let mut ahead = self.clone();
        while ahead.take_symbol('(') {}
        ahead.is_among("SELECT TABLE VALUES") || ahead.take("WITH") && !ahead.is_among("SYSTEM")
    }

    fn create_index(&mut self, kind: IndexKind) -> Parsed<Statement> {
        let (if_absent, index_name) = (self.take("IF NOT EXISTS"), self.identifier()?);
        let mut hashed = false;
        while !self.at_end() && !self.take("ON") {
            hashed |= self.is_among("HASH") && self.dialect.mariadb;
            self.advance();
        }
        let name = self.table_name()?;
        let clauses = self.index(kind, Some(index_name.clone())).map(|index| {
            let add = Clause::Index { index: Index { hashed: hashed || index.hashed, ..index }, if_absent };
            // Where it neither failed nor kept the old one, it replaced that.
            (!if_absent).then_some(Clause::DropIndex(index_name)).into_iter().chain([add]).collect()
        });
        Ok(Statement::Alter { name, clauses })
    }

    /// `Some(None)` is the server's default.
    fn database_charset(&mut self) -> Parsed<Option<Option<String>>> {
        let mut clauses = Vec::new();
        while !self.at_end() {
            if !self.table_option(&mut clauses)? {
                self.skip();
            }
        }
        let charset = |clause| if let Clause::Charset(charset) = clause { Some(charset) } else { None };
        Ok(clauses.into_iter().filter_map(charset).max())
    }

    fn alter(&mut self) -> Parsed<Statement> {
        if self.take_among("DATABASE SCHEMA") {
            let is_unnamed = self.is_among("DEFAULT CHARACTER CHAR COLLATE READ") || self.sees_setting("CHARSET");
            let name = if is_unnamed { self.database.into() } else { self.identifier()? };
            let change = |charset| Statement::SetDatabaseCharset { name, charset };
            return Ok(self.database_charset()?.map_or(Statement::Harmless, change));
        }
        let mut ignores = false;
        while self.is_among("ONLINE OFFLINE IGNORE") {
            ignores |= self.is_among("IGNORE");
            self.advance();
        }
        if self.take("TABLE") {
            self.take("IF EXISTS");
            let name = self.table_name()?;
            self.skip_wait();
            let mut clauses = self.alterations();
            if let (Ok(clauses), true) = (&mut clauses, ignores) {
                clauses.push(Clause::Rewrite { what: "ALTER IGNORE was run", other: None });
            }
            return Ok(Statement::Alter { name, clauses });
        }
        self.skip_view_options();
        self.other_object()
    }

    /// Tells an option from a database of the same name.
    fn sees_setting(&self, option: &str) -> bool {
        let mut ahead = self.clone();
        ahead.take(option) && !ahead.is_among("DEFAULT CHARACTER CHARSET COLLATE")
    }

    fn drop(&mut self) -> Parsed<Statement> {
        let temporary = self.take("TEMPORARY");
        if self.take_among("DATABASE SCHEMA") {
            self.take("IF EXISTS");
            return Ok(Statement::DropDatabase(self.identifier()?));
        }
        if self.take_among("TABLE TABLES") {
            self.take("IF EXISTS");
            return Ok(Statement::Drop { names: self.list(Self::table_name)?, temporary });
        }
        if self.take_among("VIEW SEQUENCE") {
            self.take("IF EXISTS");
            return self.list(Self::table_name).map(Statement::DropOthers);
        }
        self.take_among("ONLINE OFFLINE");
        if self.take("INDEX") {
            self.take("IF EXISTS");
            let index = self.identifier()?;
            self.expect("ON")?;
            return Ok(Statement::Alter { name: self.table_name()?, clauses: Ok(vec![Clause::DropIndex(index)]) });
        }
        self.other_object()
    }

    fn rename(&mut self) -> Parsed<Statement> {
        if !self.take_among("TABLE TABLES") {
            return self.other_object();
        }
        self.take("IF EXISTS");
        let pair = |parser: &mut Self| {
            let from = parser.table_name()?;
            parser.skip_wait();
            parser.expect("TO")?;
            Ok((from, parser.table_name()?))
        };
        self.list(pair).map(Statement::Rename)
    }

    fn skip_view_options(&mut self) {
        if self.is_among("ALGORITHM DEFINER SQL JSON") {
            let mut before = Token::End;
            // An account may be called `event`.
            while !self.at_end() && (!self.is_among(OTHER_OBJECTS) || matches!(before, Token::Symbol('=' | '@'))) {
                before = self.advance();
            }
        }
    }

    fn other_object(&self) -> Parsed<Statement> {
        if self.is_among(OTHER_OBJECTS) { Ok(Statement::Harmless) } else { self.stuck() }
    }
}
