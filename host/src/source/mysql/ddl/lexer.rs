//! Splits a statement into tokens as the server did, by the session's SQL mode.

use std::borrow::Cow;

/// What decides how a statement is read.
#[derive(Clone, Copy, Debug, Default)]
pub struct Dialect {
    pub mariadb: bool,
    /// The server's, as in 80400.
    pub version: u32,
    pub sql_mode: u64,
    /// `explicit_defaults_for_timestamp` is off.
    pub implicit_timestamps: bool,
    /// `utf8` means `utf8mb4`, as on MariaDB without its `old_mode`.
    pub wide_utf8: bool,
    /// The statement is the catalog's, which leaves nothing implied.
    pub is_catalog: bool,
}

impl Dialect {
    pub const REAL_AS_FLOAT: u64 = 1;
    pub const ANSI_QUOTES: u64 = 1 << 2;
    pub const ORACLE: u64 = 1 << 9;
    pub const MAXDB: u64 = 1 << 12;
    pub const NO_BACKSLASH_ESCAPES: u64 = 1 << 20;
    /// The modes that mimic other products, in which the server prints a table without its options.
    pub const NO_TABLE_OPTIONS: u64 = 0x1f << 8 | 1 << 14 | 1 << 18;
    pub const STRICT: u64 = 3 << 21;
    pub const EMPTY_STRING_IS_NULL: u64 = 1 << 32;

    pub fn has(self, mode: u64) -> bool {
        self.sql_mode & mode != 0
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Token<'a> {
    /// A keyword or a bare name.
    Word(&'a str),
    Quoted(Cow<'a, str>),
    Text(Cow<'a, str>),
    Number(&'a str),
    /// A hexadecimal or binary literal.
    Bytes(Vec<u8>),
    Symbol(char),
    End,
}

#[derive(Clone)]
pub struct Lexer<'a> {
    rest: &'a str,
    dialect: Dialect,
    /// Inside a comment that the server runs.
    in_version: bool,
    /// After a name and its dot, where even digits begin a name.
    in_path: bool,
}

fn is_word(character: char) -> bool {
    character.is_ascii_alphanumeric() || matches!(character, '_' | '$') || !character.is_ascii()
}

fn digits(text: &str) -> usize {
    text.bytes().take_while(u8::is_ascii_digit).count()
}

impl<'a> Lexer<'a> {
    pub fn new(text: &'a str, dialect: Dialect) -> Self {
        Self { rest: text, dialect, in_version: false, in_path: false }
    }

    /// A quote or a comment that is never closed runs to the end.
    pub fn next(&mut self) -> Token<'a> {
        self.skip_blanks();
        let Some(first) = self.rest.chars().next() else { return Token::End };
        let in_path = std::mem::take(&mut self.in_path);
        let token = match first {
            '.' if in_path => {
                self.in_path = true;
                self.take(1);
                return Token::Symbol('.');
            }
            '`' => Token::Quoted(self.quoted('`', false)),
            '"' if self.dialect.has(Dialect::ANSI_QUOTES) => Token::Quoted(self.quoted('"', false)),
            '"' | '\'' => Token::Text(self.quoted(first, !self.dialect.has(Dialect::NO_BACKSLASH_ESCAPES))),
            _ => match (!in_path).then(|| self.literal()).flatten() {
                Some(literal) => literal,
                None if is_word(first) => Token::Word(self.take(self.word_length())),
                None => {
                    self.take(1);
                    Token::Symbol(first)
                }
            },
        };
        self.in_path = matches!(token, Token::Word(_) | Token::Quoted(_)) && self.rest.starts_with('.');
        token
    }

    fn take(&mut self, length: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(length);
        self.rest = rest;
        taken
    }

    fn word_length(&self) -> usize {
        self.rest.find(|character| !is_word(character)).unwrap_or(self.rest.len())
    }

    fn skip_past(&mut self, end: &str) {
        self.rest = self.rest.split_once(end).map_or("", |(_, rest)| rest);
    }

    fn skip_blanks(&mut self) {
        loop {
            self.rest = self.rest.trim_start_matches(|character: char| character <= ' ');
            match self.rest.as_bytes() {
                [b'#', ..] | [b'-', b'-'] | [b'-', b'-', 0..=b' ', ..] => self.skip_past("\n"),
                [b'*', b'/', ..] if self.in_version => (self.in_version, self.rest) = (false, &self.rest[2..]),
                [b'/', b'*', b'!', ..] => self.open_version(3),
                [b'/', b'*', b'M', b'!', ..] if self.dialect.mariadb => self.open_version(4),
                [b'/', b'*', ..] => {
                    self.take(2);
                    self.skip_past("*/");
                }
                _ => return,
            }
        }
    }

    fn open_version(&mut self, opening: usize) {
        self.take(opening);
        let length = match digits(self.rest) {
            0..=4 => 0,
            6.. if self.dialect.mariadb || self.rest.as_bytes().get(6).is_some_and(u8::is_ascii_whitespace) => 6,
            _ => 5,
        };
        let version: u32 = self.take(length).parse().unwrap_or(0);
        // MariaDB takes these for features that only MySQL has.
        let is_foreign = self.dialect.mariadb && opening == 3 && (50700..=99999).contains(&version);
        if version <= self.dialect.version && !is_foreign {
            self.in_version = true;
        } else {
            self.skip_past("*/");
        }
    }

    fn literal(&mut self) -> Option<Token<'a>> {
        let radix = |letter: u8| if letter | 0x20 == b'x' { 16 } else { 2 };
        match self.rest.as_bytes() {
            &[letter @ (b'x' | b'X' | b'b' | b'B'), b'\'', ..] => {
                let end = 2 + self.rest[2..].find('\'')?;
                let bytes = packed_digits(&self.rest[2..end], radix(letter))?;
                self.take(end + 1);
                Some(Token::Bytes(bytes))
            }
            &[b'0', letter @ (b'x' | b'b'), ..] if self.word_length() > 2 => {
                let bytes = packed_digits(&self.rest[2..self.word_length()], radix(letter))?;
                self.take(self.word_length());
                Some(Token::Bytes(bytes))
            }
            [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => self.number(),
            _ => None,
        }
    }

    /// `None` for a name that begins with digits.
    fn number(&mut self) -> Option<Token<'a>> {
        let whole = digits(self.rest);
        let mut length = whole + self.rest[whole..].strip_prefix('.').map_or(0, |fraction| 1 + digits(fraction));
        if let Some(exponent) = self.rest[length..].strip_prefix(['e', 'E']) {
            let sign = usize::from(exponent.starts_with(['+', '-']));
            length += Some(digits(&exponent[sign..])).filter(|&count| count > 0).map_or(0, |count| 1 + sign + count);
        }
        (length > whole || !self.rest[length..].starts_with(is_word)).then(|| Token::Number(self.take(length)))
    }

    fn quoted(&mut self, quote: char, escapes: bool) -> Cow<'a, str> {
        self.take(1);
        let mut text = Cow::Borrowed("");
        while let Some(at) = self.rest.find(|character| character == quote || escapes && character == '\\') {
            text += self.take(at);
            let (is_quote, next) = (self.take(1) != "\\", self.rest.chars().next());
            let Some(next) = next.filter(|&next| !is_quote || next == quote) else { return text };
            let escaped = self.take(next.len_utf8());
            text.to_mut().push_str(match next {
                '0' => "\0",
                'b' => "\x08",
                'n' => "\n",
                'r' => "\r",
                't' => "\t",
                'Z' => "\x1a",
                '%' => "\\%",
                '_' => "\\_",
                _ => escaped,
            });
        }
        text + self.take(self.rest.len())
    }
}

fn packed_digits(text: &str, radix: u32) -> Option<Vec<u8>> {
    let byte = |digits: &[u8]| {
        digits.iter().try_fold(0, |byte, &digit| Some(byte * radix + char::from(digit).to_digit(radix)?))
    };
    text.as_bytes().rchunks(if radix == 16 { 2 } else { 8 }).rev().map(|digits| Some(byte(digits)? as u8)).collect()
}
