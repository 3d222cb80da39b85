//! A column's declaration.

use super::lexer::Token;
use super::parser::{Parsed, Parser};
use super::{Declared, Dialect};
use crate::source::mysql::charset;
use crate::source::mysql::schema::{Base, Column, Fallback, Index, IndexKind, Part, Role};

/// Attributes of one word that change neither the values nor their form in the log.
const PLAIN_ATTRIBUTES: &str = "VISIBLE VIRTUAL STORED PERSISTENT ENFORCED ENABLE BINARY SIGNED";
const VALUED_ATTRIBUTES: &str = "COMMENT COLUMN_FORMAT STORAGE SRID ENGINE_ATTRIBUTE SECONDARY_ENGINE_ATTRIBUTE CHECK";
const OPERATORS: &str = "+-*/%|&^<>=";
const PHRASES: [&str; 4] = ["NOT ENFORCED", "NOT SECONDARY", "WITHOUT SYSTEM VERSIONING", "GENERATED ALWAYS"];

impl Parser<'_> {
    pub(super) fn column(&mut self) -> Parsed<Declared> {
        let (name, is_serial) = (self.column_name()?, self.is_among("SERIAL"));
        let column = Column::new(name, self.data_type()?);
        let mut declared = Declared { column, indexes: Vec::new(), versioning: false, cascades: false };
        let mut nullable = None;
        if is_serial {
            declared.make_serial(&mut nullable);
        }
        while !self.at_item_end() && !self.is_among("FIRST AFTER") && !self.at_partitioning() {
            self.attribute(&mut declared, &mut nullable)?;
        }
        let column = &mut declared.column;
        let is_stamp = column.form.base == Base::Timestamp && self.dialect.implicit_timestamps;
        column.nullable = nullable.unwrap_or(!is_stamp || column.role == Role::Generated);

        Ok(declared)
    }

    fn attribute(&mut self, declared: &mut Declared, nullable: &mut Option<bool>) -> Parsed<()> {
        let column = &mut declared.column;
        if self.take("NOT NULL") {
            *nullable = Some(false);
        } else if self.take("NULL") {
            *nullable = Some(true);
        } else if self.take("DEFAULT") {
            column.default = self.default()?;
        } else if self.take("ON UPDATE") {
            self.default()?;
        } else if self.take("AUTO_INCREMENT") {
            column.role = Role::Counter;
            *nullable = if self.dialect.is_catalog { *nullable } else { Some(false) };
        } else if self.take("INVISIBLE") {
            column.invisible = true;
        } else if self.take("SERIAL DEFAULT VALUE") {
            declared.make_serial(nullable);
        } else if self.take("UNIQUE") {
            self.take("KEY");
            declared.index(IndexKind::Unique);
        } else if self.take("PRIMARY KEY") || self.take("KEY") {
            declared.index(IndexKind::Primary);
        } else if self.take("AS ROW") {
            (*nullable, column.role) = (Some(false), if self.is_among("END") { Role::RowEnd } else { Role::RowStart });
            self.advance();
        } else if self.take("AS") {
            column.role = Role::Generated;
            self.skip();
        } else if self.take("REFERENCES") {
            declared.cascades |= self.references()? && self.dialect.mariadb;
        } else if self.take("WITH SYSTEM VERSIONING") {
            declared.versioning = true;
        } else if let Some(charset) = self.charset_attribute()? {
            if column.form.has_charset() && column.form.charset.is_empty() {
                column.form.charset = charset;
            }
        } else {
            self.idle_attribute()?;
        }
        Ok(())
    }

    /// Empty where it leaves the character set to the table.
    fn charset_attribute(&mut self) -> Parsed<Option<String>> {
        let shorthands = [("ASCII", "latin1"), ("UNICODE", "ucs2"), ("BYTE", "binary")];
        Ok(if self.take_charset() {
            Some(charset::named(&self.setting()?).unwrap_or_default())
        } else if self.take("COLLATE") {
            Some(charset::of_collation(&self.setting()?).unwrap_or_default())
        } else {
            shorthands.iter().find(|(word, _)| self.take(word)).map(|(_, charset)| (*charset).into())
        })
    }

    fn idle_attribute(&mut self) -> Parsed<()> {
        if self.take("CONSTRAINT") {
            if !self.is_among("CHECK REFERENCES") {
                self.identifier()?;
            }
        } else if self.take_among(VALUED_ATTRIBUTES) {
            self.take_symbol('=');
            self.skip();
        } else if !self.take_among(PLAIN_ATTRIBUTES) && !PHRASES.iter().any(|phrase| self.take(phrase)) {
            // MariaDB's compression shows in the log. Any other word must be an engine's own option.
            let mut ahead = self.clone();
            let is_compressed = ahead.is_among("COMPRESSED");
            ahead.identifier()?;
            if ahead.take_symbol('=') {
                ahead.skip();
            } else if !is_compressed {
                return self.stuck();
            }
            *self = ahead;
        }
        Ok(())
    }

    /// Returns whether the foreign key changes the rows that refer.
    pub(super) fn references(&mut self) -> Parsed<bool> {
        self.table_name()?;
        if self.at('(') {
            self.skip();
        }
        if self.take("MATCH") {
            self.advance();
        }
        let mut cascades = false;
        while self.take("ON DELETE") || self.take("ON UPDATE") {
            cascades |= self.is_among("CASCADE SET");
            self.take_among("SET NO");
            self.advance();
        }
        Ok(cascades)
    }

    pub(super) fn default(&mut self) -> Parsed<Fallback> {
        let first = self.operand()?;
        // MariaDB takes an expression without brackets.
        let mut is_compound = false;
        while matches!(self.token, Token::Symbol(symbol) if OPERATORS.contains(symbol)) {
            while matches!(self.token, Token::Symbol(symbol) if OPERATORS.contains(symbol)) {
                self.advance();
            }
            is_compound = self.operand().map(|_| true)?;
        }
        Ok(if is_compound { Fallback::Computed } else { first })
    }

    /// From `CASE` or a brace to the token that closes it.
    fn skip_to_closing(&mut self) {
        let mut depth = 0;
        loop {
            depth += i32::from(self.is_among("CASE") || self.at('{')) - i32::from(self.is_among("END") || self.at('}'));
            if depth == 0 || self.at_end() {
                return;
            }
            self.skip();
        }
    }

    fn operand(&mut self) -> Parsed<Fallback> {
        let is_negative = self.at('-');
        let _ = self.take_symbol('-') || self.take_symbol('+');
        let mut ahead = self.clone();
        // As in `_latin1'a'`, `N'a'` and `DATE '2026-03-04'`.
        if let (Token::Word(word), Token::Text(_) | Token::Bytes(_)) = (ahead.advance(), &ahead.token) {
            *self = ahead;
            let is_plain = |text: &str| text.is_ascii() && !word.starts_with("_ucs") && !word.starts_with("_utf16");
            return match self.operand()? {
                Fallback::Text(text) if is_plain(&text) || word.starts_with("_utf8") => Ok(Fallback::Text(text)),
                _ => Ok(Fallback::Computed),
            };
        }
        let value = match &self.token {
            Token::Text(text)
                if text.is_empty() && self.dialect.mariadb && self.dialect.has(Dialect::EMPTY_STRING_IS_NULL) =>
            {
                Fallback::Implicit
            }
            Token::Text(_) => return self.text().map(Fallback::Text),
            Token::Symbol('\\') => {
                self.advance();
                Fallback::Implicit
            }
            Token::Word(_) | Token::Symbol('{') if self.is_among("CASE") || self.at('{') => {
                self.skip_to_closing();
                Fallback::Computed
            }
            Token::Number(digits) => Fallback::Number(format!("{}{digits}", if is_negative { "-" } else { "" })),
            Token::Bytes(bytes) => Fallback::Bytes(bytes.clone()),
            Token::Word(_) if self.is_among("NULL") => Fallback::Implicit,
            Token::Word(_) if self.is_among("TRUE FALSE") => {
                Fallback::Number(u8::from(self.is_among("TRUE")).to_string())
            }
            Token::Word(_) | Token::Quoted(_) | Token::Symbol('@') => {
                while self.take_symbol('@') {}
                let _ = self.take("NEXT VALUE FOR") || self.take("PREVIOUS VALUE FOR");
                self.column_name()?;
                if self.at('(') {
                    self.skip();
                }
                return Ok(Fallback::Computed);
            }
            Token::Symbol('(') => Fallback::Computed,
            _ => return self.stuck(),
        };
        self.skip();
        Ok(value)
    }
}

impl Declared {
    fn make_serial(&mut self, nullable: &mut Option<bool>) {
        (*nullable, self.column.role) = (Some(false), Role::Counter);
        self.index(IndexKind::Unique);
    }

    fn index(&mut self, kind: IndexKind) {
        let parts = vec![Part { column: Some(self.column.name.clone()), prefix: None }];
        if self.indexes.iter().all(|index| index.kind != kind) {
            self.indexes.push(Index { name: String::new(), kind, parts, hashed: false });
        }
    }
}
