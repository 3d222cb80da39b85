//! Indexes, which decide a table's key.

use super::author::Author;

/// A column that an index can cover.
#[derive(Clone)]
pub struct Part {
    pub name: String,
    pub prefix: Prefix,
    is_int: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Prefix {
    Never,
    Optional,
    Needed,
}

impl Part {
    /// Judges by the text of a type or a definition. A wrong guess only costs a refused statement.
    pub fn of(name: &str, definition: &str) -> Option<Self> {
        let data_type = definition.to_lowercase();
        let has = |words: &[&str]| words.iter().any(|word| data_type.contains(word));
        let prefix = match () {
            () if has(&["json", "geom", "point", "linestring", "polygon", "compressed"]) => return None,
            () if has(&["text", "lob", "long"]) => Prefix::Needed,
            () if has(&["char(", "binary("]) => Prefix::Optional,
            () => Prefix::Never,
        };
        Some(Self { name: name.into(), prefix, is_int: data_type.starts_with("int") && !has(&["unsigned"]) })
    }
}

impl Author {
    /// A list of one or two columns, in brackets.
    pub fn parts(&mut self, columns: &[Part]) -> String {
        let count = if self.one_in(3) { 2 } else { 1 };
        let chosen = self.rng.choose_multiple(columns, count).into_iter().map(|part| {
            let prefix = match part.prefix {
                Prefix::Never => "",
                Prefix::Optional => "[(<1|2|10>)]",
                // MariaDB indexes a whole TEXT by a hidden column with its hash.
                Prefix::Needed => self.pick_for_server(&["(10)"], &[], &[""]),
            };
            format!("{}{prefix}<|||| ASC| DESC>", self.mention(&part.name))
        });
        format!("({})", chosen.collect::<Vec<_>>().join(", "))
    }

    pub fn primary_key(&mut self, columns: &[Part]) -> String {
        format!("<||CONSTRAINT [pk ]>PRIMARY KEY {}<||| USING BTREE>", self.parts(columns))
    }

    /// A secondary index or a constraint, as it stands in a `CREATE TABLE` or after `ADD`.
    pub fn index(&mut self, columns: &[Part], taken: &[&str]) -> String {
        let (name, parts) = (self.new_name(taken), self.parts(columns));
        let name = self.name(&name);
        let column = self.rng.choice(columns).map_or("a".into(), |part| self.name(&part.name));
        match self.rng.u8(..12) {
            0..5 => format!("UNIQUE[ KEY| INDEX][ {name}] {parts}<|||| USING <BTREE|HASH>| COMMENT {}>", self.string()),
            5 | 6 => format!("CONSTRAINT[ {name}] UNIQUE[ KEY][ u{}] {parts}", self.rng.u8(..)),
            7 | 8 => format!("<KEY|INDEX>[ {name}] {parts}"),
            9 => format!("[CONSTRAINT {name} ]CHECK (1 IS NOT NULL)"),
            10 if let Some(part) = columns.iter().find(|part| part.is_int) => {
                let column = self.name(&part.name);
                format!("[CONSTRAINT {name} ]FOREIGN KEY ({column}) REFERENCES marks.steps (id)[ ON DELETE RESTRICT]")
            }
            _ => {
                // MySQL 8 indexes an expression by a hidden column.
                let expression = format!("<UNIQUE|KEY>[ {name}] ((length({column})))");
                self.pick_for_server(&[&format!("UNIQUE {parts}")], &[&expression, &expression], &[]).into()
            }
        }
    }
}
