//! Names and strings as they stand in a statement. The session's `sql_mode` leaves backslash escapes on.

use tailrace_copy::{Name, joined};

/// The catalog has three bytes for a character.
pub fn fits_catalog(text: &str) -> bool {
    text.chars().all(|character| character != '\0' && character.len_utf8() < 4)
}

pub fn is_name(name: &str) -> bool {
    let ends_blank = name.ends_with([' ', '\t', '\n', '\x0b', '\x0c', '\r']);
    (1..=64).contains(&name.chars().count()) && fits_catalog(name) && !ends_blank
}

pub fn name(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}

pub fn names(all: &[String]) -> String {
    joined(all, ", ", |each| name(each))
}

pub fn table(table: &Name) -> String {
    format!("{}.{}", name(&table.schema), name(&table.table))
}

/// Escaped just as the catalog prints a label.
pub fn string(text: &str) -> String {
    format!("'{}'", text.replace('\\', "\\\\").replace('\'', "''").replace('\n', "\\n").replace('\r', "\\r"))
}

/// The labels between the brackets of an `enum` or a `set`, or `None` if it is no such list.
pub fn labels(list: &str) -> Option<Vec<String>> {
    let (mut labels, mut characters) = (Vec::new(), list.chars().peekable());
    loop {
        characters.next_if_eq(&'\'')?;
        let mut label = String::new();
        loop {
            label.push(match characters.next()? {
                '\'' if characters.next_if_eq(&'\'').is_none() => break,
                '\\' => match characters.next()? {
                    'n' => '\n',
                    'r' => '\r',
                    '0' => '\0',
                    other => other,
                },
                other => other,
            });
        }
        labels.push(label);
        match characters.next() {
            None => return Some(labels),
            Some(',') => {}
            Some(_) => return None,
        }
    }
}

/// A statement in the making. It is not text, since binary values stand in it as they are.
#[derive(Default)]
pub struct Statement(pub Vec<u8>);

impl Statement {
    #[inline]
    pub fn push(&mut self, part: impl AsRef<[u8]>) -> &mut Self {
        self.0.extend_from_slice(part.as_ref());
        self
    }

    /// Before each item of a list but the first.
    #[inline]
    pub fn separate(&mut self, index: usize, separator: &str) -> &mut Self {
        if index > 0 { self.push(separator) } else { self }
    }

    #[inline]
    pub fn quote(&mut self, mut value: &[u8]) -> &mut Self {
        self.0.reserve(value.len() + 2);
        self.0.push(b'\'');
        while let Some(at) = memchr::memchr2(b'\'', b'\\', value) {
            self.0.extend_from_slice(&value[..=at]);
            self.0.push(value[at]);
            value = &value[at + 1..];
        }
        self.push(value).push("'")
    }

    pub fn format(&mut self, text: std::fmt::Arguments) {
        // A vector takes all that is written to it.
        std::io::Write::write_fmt(&mut self.0, text).ok();
    }
}
