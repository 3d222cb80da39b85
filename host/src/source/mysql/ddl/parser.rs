//! The steps that every part of the grammar is made of.

use super::lexer::{Dialect, Lexer, Token};
use crate::source::mysql::schema::Name;

/// The error says where reading stopped.
pub type Parsed<T> = Result<T, String>;

#[derive(Clone)]
pub struct Parser<'a> {
    lexer: Lexer<'a>,
    pub token: Token<'a>,
    pub dialect: Dialect,
    /// The session's default database.
    pub database: &'a str,
}

impl<'a> Parser<'a> {
    pub fn new(text: &'a str, database: &'a str, dialect: Dialect) -> Self {
        let mut lexer = Lexer::new(text, dialect);
        Self { token: lexer.next(), lexer, dialect, database }
    }

    pub fn advance(&mut self) -> Token<'a> {
        std::mem::replace(&mut self.token, self.lexer.next())
    }

    /// Names the token that does not fit. A literal may be a secret, so it is not shown.
    pub fn stuck<T>(&self) -> Parsed<T> {
        Err(match &self.token {
            Token::Word(word) => format!("`{word}` is not expected there"),
            Token::Quoted(name) => format!("the name `{name}` is not expected there"),
            Token::Symbol(symbol) => format!("`{symbol}` is not expected there"),
            Token::Text(_) | Token::Number(_) | Token::Bytes(_) => "a value is not expected there".into(),
            Token::End => "it ends too soon".into(),
        })
    }

    /// Whether the token is one of these keywords.
    pub fn is_among(&self, keywords: &str) -> bool {
        matches!(self.token, Token::Word(word) if keywords.split(' ').any(|each| each.eq_ignore_ascii_case(word)))
    }

    pub fn take_among(&mut self, keywords: &str) -> bool {
        self.is_among(keywords) && self.advance() != Token::End
    }

    /// Whether these keywords come next, in this order.
    pub fn sees(&self, phrase: &str) -> bool {
        self.clone().take(phrase)
    }

    /// Takes all of these keywords, in this order, or none.
    pub fn take(&mut self, phrase: &str) -> bool {
        if !self.is_among(phrase.split(' ').next().unwrap_or_default()) {
            return false;
        }
        let mut ahead = self.clone();
        let found = phrase.split(' ').all(|keyword| ahead.take_among(keyword));
        if found {
            *self = ahead;
        }
        found
    }

    pub fn expect(&mut self, phrase: &str) -> Parsed<()> {
        if self.take(phrase) { Ok(()) } else { self.stuck() }
    }

    pub fn at(&self, symbol: char) -> bool {
        self.token == Token::Symbol(symbol)
    }

    pub fn take_symbol(&mut self, symbol: char) -> bool {
        self.at(symbol) && self.advance() != Token::End
    }

    fn expect_symbol(&mut self, symbol: char) -> Parsed<()> {
        if self.take_symbol(symbol) { Ok(()) } else { self.stuck() }
    }

    pub fn at_end(&self) -> bool {
        matches!(self.token, Token::End | Token::Symbol(';'))
    }

    pub fn at_item_end(&self) -> bool {
        self.at_end() || self.at(',') || self.at(')')
    }

    pub fn identifier(&mut self) -> Parsed<String> {
        let name = match &self.token {
            Token::Word(word) => (*word).into(),
            Token::Quoted(name) => name.to_string(),
            _ => return self.stuck(),
        };
        self.advance();
        Ok(name)
    }

    /// A column's name, which older servers let follow its table's.
    pub fn column_name(&mut self) -> Parsed<String> {
        self.take_symbol('.');
        let mut name = self.identifier()?;
        while self.take_symbol('.') {
            name = self.identifier()?;
        }
        Ok(name)
    }

    pub fn table_name(&mut self) -> Parsed<Name> {
        self.take_symbol('.');
        let first = self.identifier()?;
        match self.take_symbol('.') {
            true => Ok(Name { database: first, table: self.identifier()? }),
            false => Ok(Name { database: self.database.into(), table: first }),
        }
    }

    /// The value of a setting, such as a character set, in lower case.
    pub fn setting(&mut self) -> Parsed<String> {
        self.take_symbol('=');
        let value = self.text().or_else(|_| self.identifier())?.to_lowercase();
        let is_wide = self.dialect.wide_utf8 && value.split('_').next() == Some("utf8");
        Ok(if is_wide { value.replacen("utf8", "utf8mb4", 1) } else { value })
    }

    /// Strings that follow each other are one.
    pub fn text(&mut self) -> Parsed<String> {
        let mut whole = None::<String>;
        while let Token::Text(text) = &self.token {
            whole.get_or_insert_default().push_str(text);
            self.advance();
        }
        whole.map_or_else(|| self.stuck(), Ok)
    }

    pub fn number(&mut self) -> Parsed<u32> {
        let Token::Number(digits) = self.token else { return self.stuck() };
        let number = digits.parse::<f64>().map_or_else(|_| self.stuck(), |number| Ok(number as u32));
        self.advance();
        number
    }

    pub fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.take_symbol(',') {
            items.push(item(self)?);
        }
        Ok(items)
    }

    pub fn bracketed<T>(&mut self, item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        self.expect_symbol('(')?;
        let items = self.list(item)?;
        self.expect_symbol(')').map(|()| items)
    }

    /// Passes one token, or all that is in one pair of brackets.
    pub fn skip(&mut self) {
        let mut depth = 0_usize;
        loop {
            match self.advance() {
                Token::Symbol('(') => depth += 1,
                Token::Symbol(')') => depth = depth.saturating_sub(1),
                Token::End => return,
                _ => {}
            }
            if depth == 0 {
                return;
            }
        }
    }

    /// Passes the rest of an item of a list.
    pub fn skip_item(&mut self) {
        while !self.at_item_end() {
            self.skip();
        }
    }

    /// MariaDB's limit on the wait for a lock.
    pub fn skip_wait(&mut self) {
        if !self.take("NOWAIT") && self.take("WAIT") {
            self.advance();
        }
    }
}
