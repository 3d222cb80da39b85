//! `ALTER TABLE`, with one clause or several.

use super::author::Author;
use super::indexes::Part;
use crate::mysql::oracle::{Column, Table};
use crate::support::Kind;

pub struct Alteration {
    pub clauses: String,
    /// It may change values, which the log will not show.
    pub rewrites: bool,
}

/// An `ALTER` being written.
struct Draft<'a> {
    table: &'a Table,
    /// The columns that no clause has changed yet: a second one would be refused.
    untouched: Vec<&'a Column>,
    /// The names that the table will have.
    names: Vec<String>,
    parts: Vec<Part>,
    dropped: Vec<&'a str>,
    rewrites: bool,
}

impl<'a> Draft<'a> {
    fn take(&mut self, author: &mut Author) -> &'a Column {
        let column = self.untouched.swap_remove(author.rng.usize(..self.untouched.len()));
        self.names.retain(|name| *name != column.name);
        self.parts.retain(|part| part.name != column.name);
        column
    }

    fn new_name(&self, author: &mut Author) -> String {
        author.new_name(&self.names.iter().map(String::as_str).collect::<Vec<_>>())
    }

    fn give(&mut self, name: &str, definition: &str) {
        self.names.push(name.into());
        self.parts.extend(Part::of(name, definition));
    }
}

impl Author {
    pub fn alteration(&mut self, table: &Table) -> Alteration {
        let mut draft = Draft {
            table,
            untouched: table.columns.iter().collect(),
            names: table.columns.iter().map(|column| column.name.clone()).collect(),
            parts: table.parts(),
            dropped: Vec::new(),
            rewrites: false,
        };
        let count = *self.pick(&[1, 1, 1, 2, 2, 3, 4]);
        let mut clauses: Vec<_> = (0..count).map(|_| self.clause(&mut draft)).collect();
        if self.one_in(10) {
            clauses.push("<ALGORITHM[ ]=<COPY|DEFAULT>|LOCK <SHARED|DEFAULT>|ALGORITHM=COPY, LOCK=EXCLUSIVE>".into());
        }
        let clauses: Vec<_> = clauses.iter().map(|clause| self.versioned(clause)).collect();
        Alteration { clauses: clauses.join(", "), rewrites: draft.rewrites }
    }

    fn clause(&mut self, draft: &mut Draft) -> String {
        let if_exists = self.on_mariadb("<|||IF EXISTS >");
        match self.rng.u8(..24) {
            0..4 => {
                let (place, if_new) = (self.place(draft), self.on_mariadb("<|||IF NOT EXISTS >"));
                format!("ADD [COLUMN ]{if_new}{}{place}", self.new_column(draft))
            }
            4 => format!("ADD [COLUMN ]({}, {})", self.new_column(draft), self.new_column(draft)),
            5 | 6 if draft.untouched.len() > 1 => {
                let column = draft.take(self);
                draft.dropped.push(&column.name);
                format!("DROP [COLUMN ]{if_exists}{}<||| RESTRICT>", self.mention(&column.name))
            }
            7..13 if !draft.untouched.is_empty() => self.change(draft),
            13 if draft.untouched.len() > 1 && self.kind != Kind::Mysql(57) => {
                let (one, other) = (draft.take(self), draft.take(self));
                draft.give(&one.name, &other.source_type);
                draft.give(&other.name, &one.source_type);
                let (one, other) = (self.name(&one.name), self.name(&other.name));
                format!("RENAME COLUMN {one} TO {other}, RENAME COLUMN {other} TO {one}")
            }
            14 | 15 => {
                // Outside strict mode, NULL becomes zero in a new primary key.
                draft.rewrites |= !self.mode.contains("STRICT");
                let add = format!("ADD {}", self.primary_key(&draft.parts));
                let has_one = draft.table.indexes.iter().any(|name| name == "PRIMARY");
                if has_one { format!("DROP <PRIMARY KEY|PRIMARY KEY|INDEX `PRIMARY`>[, {add}]") } else { add }
            }
            16 | 17 if !draft.table.indexes.is_empty() => {
                let index = self.pick(&draft.table.indexes);
                let (index, new) = (self.mention(index), self.new_name(&draft.table.index_names()));
                let constraint = self.pick_for_server(&["KEY"], &["CONSTRAINT"], &["CONSTRAINT"]);
                let drop = format!("DROP <INDEX|KEY|{constraint}> {if_exists}{index}");
                format!("<{drop}|{drop}|RENAME <INDEX|KEY> {index} TO {}>", self.name(&new))
            }
            18 => {
                draft.rewrites = true;
                self.conversion()
            }
            19 => self.default_character_set(),
            20 if !draft.untouched.is_empty() => {
                let column = draft.take(self);
                draft.give(&column.name, &column.source_type);
                let action = self.pick_for_server(&["DROP DEFAULT", "SET DEFAULT '1'"], &["SET INVISIBLE"], &[]);
                format!("ALTER [COLUMN ]{} {action}", self.mention(&column.name))
            }
            21 => {
                let all = format!(
                    "<ENGINE[ ]=<InnoDB|MyISAM>|FORCE|AUTO_INCREMENT = 50|COMMENT {}|DISABLE KEYS>",
                    self.string()
                );
                let column = self.pick(&draft.table.columns);
                let column = self.name(&column.name);
                let idle = format!(
                    "<ADD IF NOT EXISTS {column} INT FIRST|DROP <COLUMN|KEY> IF EXISTS absent|\
                     MODIFY IF EXISTS absent INT>"
                );
                self.pick_for_server(&[&all], &[], &[&idle]).into()
            }
            _ => format!("ADD {}", self.index(&draft.parts, &draft.table.index_names())),
        }
    }

    fn place(&mut self, draft: &Draft) -> String {
        let after = self.rng.choice(&draft.names).map(|name| format!("| AFTER {}", self.mention(name)));
        format!("[ FIRST{0}{0}]", after.unwrap_or_default())
    }

    fn new_column(&mut self, draft: &mut Draft) -> String {
        let definition = if self.one_in(4) { "<INT|VARCHAR(20)|TEXT|DATE>[ NULL]".into() } else { self.definition() };
        let (name, definition) = (draft.new_name(self), self.expand(&definition));
        let fills = ["NOT NULL", "DEFAULT", "KEY", "SERIAL", "AUTO_INCREMENT", "AS (", "TIMESTAMP"];
        draft.rewrites |= fills.iter().any(|word| definition.contains(word)) || draft.dropped.contains(&name.as_str());
        draft.give(&name, &definition);
        format!("{} {definition}", self.name(&name))
    }

    /// `CHANGE`, `MODIFY` or `RENAME COLUMN`.
    fn change(&mut self, draft: &mut Draft) -> String {
        let (column, if_exists) = (draft.take(self), self.on_mariadb("<|||IF EXISTS >"));
        let (old, place, renames) = (self.mention(&column.name), self.place(draft), self.rng.bool());
        let is_taken = draft.names.contains(&column.name);
        let name = if renames || is_taken { draft.new_name(self) } else { column.name.clone() };
        let new = self.name(&name);
        if renames && self.kind != Kind::Mysql(57) && self.one_in(3) {
            draft.give(&name, &column.source_type);
            return format!("RENAME COLUMN {if_exists}{old} TO {new}");
        }
        // The session's settings can give the text of these types another meaning.
        let can_restate =
            !["enum", "set", "date", "timestamp"].contains(&column.data_type.as_str()) && !column.generated;
        let definition = if can_restate && self.rng.bool() {
            let character_set =
                column.character_set.as_ref().map(|name| format!(" CHARSET {name}")).unwrap_or_default();
            format!("{}{character_set}{}", column.source_type, if column.nullable { "" } else { "[ NOT NULL]" })
        } else {
            draft.rewrites = true;
            self.definition()
        };
        let definition = self.expand(&definition);
        draft.give(&name, &definition);
        if name == column.name && !self.one_in(3) {
            format!("MODIFY [COLUMN ]{if_exists}{old} {definition}{place}")
        } else {
            format!("CHANGE [COLUMN ]{if_exists}{old} {new} {definition}{place}")
        }
    }
}

impl Table {
    pub(super) fn parts(&self) -> Vec<Part> {
        self.columns.iter().filter_map(|column| Part::of(&column.name, &column.source_type)).collect()
    }

    pub(super) fn index_names(&self) -> Vec<&str> {
        self.indexes.iter().map(String::as_str).collect()
    }
}
