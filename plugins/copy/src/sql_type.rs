//! A type as either database prints it, taken apart.

pub struct SqlType<'a> {
    /// Without what is in brackets, such as `timestamp with time zone` or `int unsigned`.
    pub words: String,
    /// What is in the brackets.
    pub modifier: &'a str,
}

impl<'a> SqlType<'a> {
    pub fn new(text: &'a str) -> Self {
        let parts = text.split_once('(').and_then(|(head, rest)| Some((head, rest.rsplit_once(')')?)));
        let (head, (modifier, tail)) = parts.unwrap_or((text, ("", "")));
        Self { words: format!("{head}{tail}"), modifier }
    }

    pub fn first_word(&self) -> &str {
        self.words.split(' ').next().unwrap_or_default()
    }

    /// A length or a precision.
    pub fn size(&self) -> Option<i64> {
        self.modifier.split(',').next()?.parse().ok()
    }

    pub fn scale(&self) -> i64 {
        self.modifier.split_once(',').and_then(|(_, scale)| scale.parse().ok()).unwrap_or(0)
    }

    /// The bytes of an integer type.
    pub fn integer_width(&self) -> Option<u8> {
        let widths = [("tinyint", 1), ("smallint", 2), ("mediumint", 3), ("int", 4), ("integer", 4), ("bigint", 8)];
        widths.into_iter().find(|&(word, _)| word == self.first_word()).map(|(_, width)| width)
    }

    pub fn is_unsigned(&self) -> bool {
        self.words.contains(" unsigned")
    }

    /// Whether it has nothing but plain words and numbers, so that it can stand in a statement.
    pub fn is_plain(&self) -> bool {
        let words = self.words.strip_suffix("[]").unwrap_or(&self.words);
        let is_plain = |text: &str, marks: &str| text.chars().all(|c| c.is_ascii_alphanumeric() || marks.contains(c));
        (matches!(words, "\"char\"" | "\"bit\"") || !words.is_empty() && is_plain(words, " _"))
            && is_plain(self.modifier, ",-")
            && !self.modifier.contains("--")
    }

    /// Whether every value of this type is sure to keep its meaning in the other.
    pub fn fits_in(&self, other: &Self) -> bool {
        if let (Some(ours), Some(theirs)) = (self.integer_width(), other.integer_width()) {
            return match (self.is_unsigned(), other.is_unsigned()) {
                (false, true) => false,
                (true, false) => ours < theirs,
                _ => ours <= theirs,
            };
        }
        let ladders = [
            ["tinytext", "text", "mediumtext", "longtext"].as_slice(),
            &["tinyblob", "blob", "mediumblob", "longblob"],
            &["real", "float", "double"],
        ];
        let rung = |ladder: &[&str], of: &Self| ladder.iter().position(|&word| word == of.first_word());
        if let Some((ours, theirs)) = ladders.iter().find_map(|ladder| rung(ladder, self).zip(rung(ladder, other))) {
            // MySQL's `double(5,1)` rounds.
            return ours <= theirs && (other.modifier.is_empty() || other.modifier == self.modifier);
        }
        let is_alike = self.words == other.words;
        match (self.first_word(), self.size(), other.size()) {
            _ if is_alike && self.modifier == other.modifier => true,
            ("enum" | "set", ..) => is_alike && other.modifier.starts_with(self.modifier),
            ("char" | "varchar" | "character", size, None) => match other.first_word() {
                "text" => self.first_word() == "character" || size.is_some_and(|size| size < 16_384),
                word => is_alike || matches!(word, "mediumtext" | "longtext"),
            },
            ("varbinary", _, None) => matches!(other.first_word(), "blob" | "mediumblob" | "longblob"),
            ("numeric", _, None) => is_alike,
            ("binary" | "bit", ..) => false,
            (_, Some(ours), Some(theirs)) => {
                is_alike && self.scale() <= other.scale() && ours - self.scale() <= theirs - other.scale()
            }
            _ => false,
        }
    }
}
