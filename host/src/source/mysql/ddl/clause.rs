//! The parts of `CREATE TABLE` and `ALTER TABLE`.

use super::lexer::Token;
use super::parser::{Parsed, Parser};
use super::{Clause, Slot};
use crate::source::mysql::charset;
use crate::source::mysql::schema::{Fallback, Index, IndexKind, Part};

/// Options that take a value, and change no column.
const OPTIONS: &str = "ALGORITHM LOCK AUTO_INCREMENT AVG_ROW_LENGTH CHECKSUM TABLE_CHECKSUM COMMENT COMPRESSION \
    CONNECTION DELAY_KEY_WRITE ENCRYPTION ENGINE_ATTRIBUTE INSERT_METHOD KEY_BLOCK_SIZE MAX_ROWS MIN_ROWS PACK_KEYS \
    PASSWORD ROW_FORMAT SECONDARY_ENGINE SECONDARY_ENGINE_ATTRIBUTE STATS_AUTO_RECALC STATS_PERSISTENT \
    STATS_SAMPLE_PAGES TABLESPACE STORAGE UNION AUTOEXTEND_SIZE PAGE_CHECKSUM TRANSACTIONAL SEQUENCE";
/// With `PARTITION`, these keep every row. No other clause can follow them.
const PARTITION_UPKEEP: &str = "ADD COALESCE REORGANIZE ANALYZE CHECK OPTIMIZE REBUILD REPAIR";

impl Parser<'_> {
    pub(super) fn alterations(&mut self) -> Parsed<Vec<Clause>> {
        let mut clauses = Vec::new();
        while !self.at_end() && !self.partitioning(&mut clauses)? {
            if !self.take_symbol(',') && !self.table_option(&mut clauses)? {
                self.alteration(&mut clauses)?;
            }
        }
        Ok(clauses)
    }

    /// Returns whether the rest of the statement is about partitions.
    fn partitioning(&mut self, clauses: &mut Vec<Clause>) -> Parsed<bool> {
        let mut ahead = self.clone();
        let rewrite = |what, other| Clause::Rewrite { what, other };
        if ahead.take("CONVERT TABLE") {
            clauses.push(Clause::PartitionFrom(ahead.table_name()?));
            clauses.push(rewrite("a table was turned into a partition", None));
        } else if ahead.take("CONVERT PARTITION") {
            ahead.identifier().and_then(|_| ahead.expect("TO TABLE"))?;
            clauses.push(Clause::PartitionTo(ahead.table_name()?));
            clauses.push(rewrite("a partition was turned into a table", None));
        } else if ahead.take("EXCHANGE PARTITION") {
            ahead.identifier().and_then(|_| ahead.expect("WITH TABLE"))?;
            clauses.push(rewrite("a partition was exchanged", Some(ahead.table_name()?)));
        } else if ahead.take("DROP PARTITION") || ahead.take("TRUNCATE PARTITION") {
            clauses.push(rewrite("a partition was dropped or truncated", None));
        } else if ahead.take_among("DISCARD IMPORT") {
            clauses.push(rewrite("a tablespace was discarded or imported", None));
        } else {
            let is_upkeep = ahead.take_among(PARTITION_UPKEEP) && ahead.is_among("PARTITION");
            return Ok(is_upkeep || self.at_partitioning());
        }
        Ok(true)
    }

    pub(super) fn at_partitioning(&self) -> bool {
        self.is_among("PARTITION") || self.sees("REMOVE PARTITIONING") || self.sees("UPGRADE PARTITIONING")
    }

    fn alteration(&mut self, clauses: &mut Vec<Clause>) -> Parsed<()> {
        if self.take("ADD") {
            self.add(clauses)?;
        } else if self.is_among("CHANGE MODIFY") {
            let renames = self.is_among("CHANGE");
            self.advance();
            self.take("COLUMN");
            let if_able = self.take("IF EXISTS");
            let old = if renames { self.column_name()? } else { self.clone().column_name()? };
            clauses.push(Clause::Column { old: Some(old), new: self.column()?.into(), slot: self.slot()?, if_able });
        } else if self.take("DROP") {
            clauses.extend(self.removal()?);
        } else if self.take("RENAME") {
            clauses.push(self.renaming()?);
        } else if self.take("ALTER") {
            clauses.extend(self.adjustment()?);
        } else if self.take("CONVERT TO") {
            let mut options = Vec::new();
            while self.is_among("CHARACTER CHAR CHARSET COLLATE") && self.table_option(&mut options)? {}
            let named = |option| if let Clause::Charset(charset) = option { charset } else { None };
            clauses.push(Clause::Convert(options.into_iter().find_map(named)));
        } else if self.take("ORDER BY") {
            self.list(|parser| parser.column_name().map(|_| parser.take_among("ASC DESC")))?;
        } else {
            let phrases = ["ENABLE KEYS", "DISABLE KEYS", "WITH VALIDATION", "WITHOUT VALIDATION"];
            if !self.take_among("FORCE SECONDARY_LOAD SECONDARY_UNLOAD") && !phrases.iter().any(|each| self.take(each))
            {
                return self.stuck();
            }
        }
        Ok(())
    }

    fn add(&mut self, clauses: &mut Vec<Clause>) -> Parsed<()> {
        if self.take("SYSTEM VERSIONING") {
            clauses.push(Clause::Versioning(true));
            return Ok(());
        }
        let (is_column, if_able) = (self.take("COLUMN"), self.take("IF NOT EXISTS"));
        if self.at('(') {
            self.bracketed(|parser| parser.element(clauses, if_able)).map(drop)
        } else if is_column {
            self.new_column(clauses, if_able)
        } else {
            self.element(clauses, if_able)
        }
    }

    /// A column, an index or a constraint.
    pub(super) fn element(&mut self, clauses: &mut Vec<Clause>, if_able: bool) -> Parsed<()> {
        const CONSTRAINTS: &str = "PRIMARY UNIQUE FOREIGN CHECK";
        let mut constraint = None;
        if self.take("CONSTRAINT") {
            self.take("IF NOT EXISTS");
            constraint = if self.is_among(CONSTRAINTS) { None } else { Some(self.identifier()?) };
        }
        let kind = if self.take("PRIMARY KEY") {
            IndexKind::Primary
        } else if self.take("FOREIGN KEY") {
            IndexKind::Foreign
        } else if self.take("UNIQUE") {
            IndexKind::Unique
        } else if self.take_among("FULLTEXT SPATIAL") || self.is_among("KEY INDEX") || self.take("VECTOR INDEX") {
            IndexKind::Plain
        } else if self.is_among("CHECK") || self.sees("PERIOD FOR") || self.sees("PERIOD IF") {
            self.skip_item();
            return Ok(());
        } else {
            return self.new_column(clauses, if_able);
        };
        self.take_among("KEY INDEX");
        let if_absent = self.take("IF NOT EXISTS");
        let own = if self.at('(') || self.is_among("USING") { None } else { Some(self.column_name()?) };
        let name = if kind == IndexKind::Foreign { constraint.or(own) } else { own.or(constraint) };
        let mut ahead = self.clone();
        clauses.push(Clause::Index { index: self.index(kind, name)?, if_absent });
        while kind == IndexKind::Foreign && !ahead.at_item_end() {
            match ahead.take("REFERENCES") {
                true => clauses.extend(ahead.references()?.then_some(Clause::Cascade)),
                false => ahead.skip(),
            }
        }
        Ok(())
    }

    fn new_column(&mut self, clauses: &mut Vec<Clause>, if_able: bool) -> Parsed<()> {
        clauses.push(Clause::Column { old: None, new: self.column()?.into(), slot: self.slot()?, if_able });
        Ok(())
    }

    fn slot(&mut self) -> Parsed<Option<Slot>> {
        match self.take("AFTER") {
            true => Ok(Some(Slot::After(self.identifier()?))),
            false => Ok(self.take("FIRST").then_some(Slot::First)),
        }
    }

    /// An index's columns and options.
    pub(super) fn index(&mut self, kind: IndexKind, name: Option<String>) -> Parsed<Index> {
        let mut index = Index { name: name.unwrap_or_default(), kind, parts: Vec::new(), hashed: false };
        while !self.at_item_end() && !self.at_partitioning() {
            if self.at('(') && index.parts.is_empty() {
                index.parts = self.bracketed(Self::index_part)?;
            } else {
                index.hashed |= self.dialect.mariadb && (self.sees("USING HASH") || self.sees("TYPE HASH"));
                self.skip();
            }
        }
        Ok(index)
    }

    fn index_part(&mut self) -> Parsed<Part> {
        let mut part = Part { column: if self.at('(') { None } else { Some(self.identifier()?) }, prefix: None };
        if part.column.is_some() && self.at('(') {
            part.prefix = self.bracketed(Self::number)?.pop();
        }
        if self.is_among("WITHOUT") {
            part.column = None;
        }
        self.skip_item();
        Ok(part)
    }

    fn removal(&mut self) -> Parsed<Option<Clause>> {
        let named = |parser: &mut Self| {
            parser.take("IF EXISTS");
            parser.column_name()
        };
        Ok(if self.take("PRIMARY KEY") {
            Some(Clause::DropIndex(Index::PRIMARY.into()))
        } else if self.take_among("INDEX KEY") {
            Some(Clause::DropIndex(named(self)?))
        } else if self.take("CONSTRAINT") {
            Some(Clause::DropConstraint(named(self)?))
        } else if self.take("SYSTEM VERSIONING") {
            Some(Clause::Versioning(false))
        } else if ["FOREIGN KEY", "CHECK", "PERIOD FOR", "PERIOD IF EXISTS FOR"].iter().any(|each| self.take(each)) {
            named(self).map(|_| None)?
        } else {
            self.take("COLUMN");
            let column = named(self)?;
            self.take_among("RESTRICT CASCADE");
            Some(Clause::DropColumn(column))
        })
    }

    fn renaming(&mut self) -> Parsed<Clause> {
        let is_column = self.is_among("COLUMN");
        if !self.take_among("COLUMN INDEX KEY") {
            let _ = self.take_among("TO AS") || self.take_symbol('=');
            return self.table_name().map(Clause::RenameTo);
        }
        self.take("IF EXISTS");
        let (old, new) = (self.identifier()?, self.expect("TO").and_then(|()| self.identifier())?);
        Ok(if is_column { Clause::RenameColumn { old, new } } else { Clause::RenameIndex { old, new } })
    }

    /// What follows `ALTER` inside an `ALTER TABLE`.
    fn adjustment(&mut self) -> Parsed<Option<Clause>> {
        if self.is_among("INDEX KEY CHECK CONSTRAINT") {
            self.skip_item();
            return Ok(None);
        }
        self.take("COLUMN");
        self.take("IF EXISTS");
        let column = self.column_name()?;
        if self.take("SET DEFAULT") {
            Ok(Some(Clause::SetDefault { column, default: self.default()? }))
        } else if self.take("DROP DEFAULT") {
            Ok(Some(Clause::SetDefault { column, default: Fallback::Implicit }))
        } else if self.take("SET VISIBLE") {
            Ok(Some(Clause::SetInvisible { column, invisible: false }))
        } else if self.take("SET INVISIBLE") {
            Ok(Some(Clause::SetInvisible { column, invisible: true }))
        } else {
            self.stuck()
        }
    }

    /// Returns whether one came next.
    pub(super) fn table_option(&mut self, clauses: &mut Vec<Clause>) -> Parsed<bool> {
        self.take("DEFAULT");
        let mut ahead = self.clone();
        ahead.advance();
        if self.take_charset() {
            clauses.push(Clause::Charset(charset::named(&self.setting()?)));
        } else if self.take("COLLATE") {
            clauses.extend(charset::of_collation(&self.setting()?).map(|charset| Clause::Charset(Some(charset))));
        } else if self.take("ENGINE") {
            clauses.push(Clause::Engine(self.setting()?));
        } else if self.take("WITH SYSTEM VERSIONING") {
            clauses.push(Clause::Versioning(true));
        } else if self.take_among(OPTIONS)
            || self.take("DATA DIRECTORY")
            || self.take("INDEX DIRECTORY")
            // An engine's own option.
            || ahead.at('=') && !self.is_among("RENAME") && self.advance() != Token::End
        {
            self.take_symbol('=');
            self.skip();
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    pub(super) fn take_charset(&mut self) -> bool {
        self.take("CHARACTER SET") || self.take("CHAR SET") || self.take("CHARSET")
    }
}
