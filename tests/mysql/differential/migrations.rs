//! One step of a schema's life: a statement, or a few that go together.
//!
//! The log does not show values that DDL rewrites, so a step that may do so deletes the table's rows first.

use super::author::Author;
use super::columns::CHARACTER_SET;
use super::indexes::Part;
use super::{CAPTURED, UNCAPTURED};
use crate::mysql::oracle::Table;
use crate::support::Kind;

const MAX_TABLES: usize = 5;

impl Author {
    /// Statements that change what later ones mean.
    pub fn settings(&mut self) -> Vec<String> {
        let strict = "STRICT_ALL_TABLES";
        let modes = [strict, "", "ANSI", "STRICT_ALL_TABLES,ANSI_QUOTES", "STRICT_ALL_TABLES,NO_BACKSLASH_ESCAPES"];
        self.mode = self.pick_for_server(&modes, &[], &["ORACLE"]);
        self.database = *self.pick(&[CAPTURED[0], CAPTURED[0], CAPTURED[1], UNCAPTURED]);
        let mut settings = vec![
            format!("SET sql_mode = '{}', foreign_key_checks = 0", self.mode),
            format!("USE {}", self.database),
            "SET NAMES <utf8mb4|utf8mb4|utf8mb4|<utf8|latin1>>".into(),
            "SET explicit_defaults_for_timestamp = <0|1>, character_set_server = <latin1|utf8mb4|cp1251>".into(),
        ];
        if matches!(self.kind, Kind::Mysql(80..)) {
            settings.push("SET sql_generate_invisible_primary_key = <0|0|0|1>".into());
        }
        settings.iter().map(|setting| self.expand(setting)).collect()
    }

    pub fn migration(&mut self, tables: &[Table]) -> Vec<String> {
        let templates = self.templates(tables);
        templates.iter().map(|template| self.statement(template)).collect()
    }

    /// Moves a table into the captured set, if there is one outside it. Gives the statement and the new name.
    pub fn adoption(&mut self, tables: &[Table]) -> Option<(String, String)> {
        let outsider = tables.iter().find(|table| table.database == UNCAPTURED)?;
        let (from, to) = (self.table(outsider), self.path(CAPTURED[0], "adopted"));
        Some((
            self.statement(&format!("<RENAME TABLE {from} TO {to}|ALTER TABLE {from} RENAME {to}>")),
            format!("{}.adopted", CAPTURED[0]),
        ))
    }

    fn templates(&mut self, tables: &[Table]) -> Vec<String> {
        if tables.len() < 2 {
            return vec![self.create(tables)];
        }
        let table = self.pick(tables);
        let (name, has_room) = (self.table(table), tables.len() < MAX_TABLES);
        let empty = format!("DELETE FROM {name}");
        match self.rng.u8(..40) {
            0..5 if has_room => vec![self.create(tables)],
            5..8 if has_room => vec![self.copy(table, tables)],
            8..11 => vec![self.rename(table, tables)],
            11 | 12 => {
                let extra = self.on_mariadb("[ NOWAIT]");
                vec![format!("DROP TABLE[S] <{name}{extra}|IF EXISTS [absent, ]{name}[ CASCADE]>")]
            }
            13 => vec![format!("TRUNCATE [TABLE ]{name}")],
            14 | 15 => {
                let (index, parts) = (self.new_name(&table.index_names()), self.parts(&table.parts()));
                let verb = self.pick_for_server(&["CREATE"], &[], &["CREATE OR REPLACE"]);
                vec![format!("{verb} <UNIQUE |UNIQUE |>INDEX {}[ USING BTREE] ON {name} {parts}", self.name(&index))]
            }
            16 if !table.indexes.is_empty() => {
                let (index, if_exists) = (self.pick(&table.indexes), self.on_mariadb("[IF EXISTS ]"));
                vec![format!("DROP INDEX {if_exists}{} ON {name}", self.mention(index))]
            }
            17 => {
                let column = table.key.first().unwrap_or(&table.columns[0].name);
                let partition = format!("ALTER TABLE {name} PARTITION BY KEY ({}) PARTITIONS 3", self.name(column));
                let change =
                    "<ADD PARTITION PARTITIONS 1|COALESCE PARTITION 1|TRUNCATE PARTITION p0|REMOVE PARTITIONING>";
                vec![partition, empty, format!("ALTER TABLE {name} {change}")]
            }
            18 | 19 => self.change_database(),
            20 => self.bystander(table),
            21 if table.database != UNCAPTURED => {
                let [ghost, old] =
                    ["gho", "del"].map(|end| self.path(&table.database, &format!("_{}_{end}", table.name)));
                vec![
                    empty,
                    format!("CREATE /* gh-ost */ TABLE {ghost} LIKE {name}"),
                    format!("ALTER /* gh-ost */ TABLE {ghost} {}", self.alteration(table).clauses),
                    format!("RENAME /* gh-ost */ TABLE {name} TO {old}, {ghost} TO {name}"),
                    format!("DROP TABLE IF EXISTS {old}, {ghost}"),
                ]
            }
            _ => {
                let (alteration, if_exists) = (self.alteration(table), self.on_mariadb("<|||IF EXISTS >"));
                // If it must copy a table whose name is escaped on disk, MariaDB leaves the old one behind as well.
                let is_sound = self.kind != Kind::Mariadb || table.name.chars().all(|c| c.is_ascii_alphanumeric());
                let rename = if is_sound && self.one_in(12) {
                    format!(", RENAME TO {}", self.destination(table, tables))
                } else {
                    "".into()
                };
                let alter =
                    format!("<|||/* a migration */ >ALTER TABLE {if_exists}{name} {}{rename}", alteration.clauses);
                if alteration.rewrites { vec![empty, alter] } else { vec![alter] }
            }
        }
    }

    fn new_table(&mut self, database: &str, tables: &[Table]) -> String {
        let neighbours = tables.iter().filter(|table| table.database == database);
        let name = self.new_name(&neighbours.map(|table| table.name.as_str()).collect::<Vec<_>>());
        self.path(database, &name)
    }

    fn any_database(&mut self) -> &'static str {
        self.pick::<&str>(&[CAPTURED[0], CAPTURED[0], CAPTURED[0], CAPTURED[1], UNCAPTURED])
    }

    /// A new name that does not bring the table into the captured set.
    fn destination(&mut self, table: &Table, tables: &[Table]) -> String {
        let database = if table.database == UNCAPTURED { UNCAPTURED } else { self.any_database() };
        self.new_table(database, tables)
    }

    /// `CREATE TABLE` and a name, which is sometimes in use.
    fn create_head(&mut self, tables: &[Table]) -> String {
        let verb = self.pick_for_server(&["CREATE TABLE IF NOT EXISTS"], &[], &["CREATE OR REPLACE TABLE"]);
        if let Some(table) = self.rng.choice(tables).filter(|_| self.one_in(8)) {
            return format!("{verb} {}", self.table(table));
        }
        let database = self.any_database();
        format!("<CREATE TABLE|CREATE TABLE|{verb}> {}", self.new_table(database, tables))
    }

    fn create(&mut self, tables: &[Table]) -> String {
        let (mut names, mut parts, mut items) = (Vec::<String>::new(), Vec::new(), Vec::new());
        for _ in 0..self.rng.u8(1..7) {
            let (name, definition) =
                (self.new_name(&names.iter().map(String::as_str).collect::<Vec<_>>()), self.definition());
            let definition = self.expand(&definition);
            parts.extend(Part::of(&name, &definition));
            items.push(format!("{} {definition}", self.name(&name)));
            names.push(name);
        }
        if self.one_in(3) {
            items.push(self.primary_key(&parts));
        }
        for _ in 0..*self.pick(&[0, 1, 1, 2, 3]) {
            let (at, index) = (if self.one_in(5) { 0 } else { items.len() }, self.index(&parts, &[]));
            items.insert(at, index);
        }
        let items: Vec<_> = items.iter().map(|item| self.versioned(item)).collect();
        let character_set = self.default_character_set();
        let options = format!(
            "[ ENGINE=<InnoDB|InnoDB|MyISAM>][ {}][ COMMENT={}]",
            self.versioned(&character_set),
            self.string()
        );
        let column = self.name(&names[0]);
        let partitions = format!(
            " </*!50100 PARTITION BY KEY ({column}) PARTITIONS 2 */|\
             PARTITION BY RANGE COLUMNS ({column}) (PARTITION p0 VALUES LESS THAN (MAXVALUE))>"
        );
        let partitions = if self.one_in(12) { &partitions } else { "" };
        format!("{} ({}){options}{partitions}", self.create_head(tables), items.join(", "))
    }

    /// Never `LIKE` a temporary table: that is logged without its default character set, which no reader can then know.
    fn copy(&mut self, table: &Table, tables: &[Table]) -> String {
        let (head, source, column) = (self.create_head(tables), self.table(table), self.pick(&table.columns));
        let (column, character_set) = (self.name(&column.name), self.default_character_set());
        let list = format!("<*|{column}, 1 AS one, 'é' AS letter, 1.5 * 2 AS product|{column} AS copied>");
        let select = format!("[(added INT NULL UNIQUE) ][{character_set} ][AS ]SELECT {list} FROM {source}");
        format!("{head} <LIKE {source}|(LIKE {source})|{select}|{select}>")
    }

    fn rename(&mut self, table: &Table, tables: &[Table]) -> String {
        let is_peer =
            |other: &&Table| *other != table && (other.database == UNCAPTURED) == (table.database == UNCAPTURED);
        let peer = self.rng.choice(tables.iter().filter(is_peer).collect::<Vec<_>>()).map(|peer| self.table(peer));
        let (name, new, spare) =
            (self.table(table), self.destination(table, tables), self.path(&table.database, "spare"));
        match (self.rng.u8(..4), peer) {
            (0, Some(peer)) => format!("RENAME TABLE {name} TO {spare}, {peer} TO {name}, {spare} TO {peer}"),
            (1, Some(peer)) => format!("RENAME TABLE {name} TO {new}, {peer} TO {name}"),
            (2, _) => format!("ALTER TABLE {name} RENAME [TO |AS ]{new}"),
            _ => format!("RENAME TABLE {name} TO [{spare}, {spare} TO ]{new}"),
        }
    }

    fn change_database(&mut self) -> Vec<String> {
        let (database, character_set) = (self.any_database(), self.default_character_set());
        if self.one_in(3) {
            let default = format!("[ {character_set}| /*!40100 DEFAULT CHARACTER SET {CHARACTER_SET} */]");
            return vec![
                format!("DROP <DATABASE|SCHEMA> [IF EXISTS ]{}", CAPTURED[1]),
                format!("CREATE <DATABASE|SCHEMA> {}{default}", CAPTURED[1]),
                format!("CREATE DATABASE IF NOT EXISTS {} CHARSET latin2", CAPTURED[1]),
                format!("USE `{}`", self.database),
            ];
        }
        vec![format!("ALTER <DATABASE|SCHEMA> <{database} |{database} |>{character_set}")]
    }

    /// Statements that mention a table and leave it as it is.
    fn bystander(&mut self, table: &Table) -> Vec<String> {
        let name = self.table(table);
        match self.rng.u8(..4) {
            0 => vec![format!("<ANALYZE|OPTIMIZE|REPAIR|FLUSH> TABLE {name}")],
            1 => vec![
                format!("CREATE VIEW seen AS SELECT 1 AS one FROM {name}"),
                "RENAME TABLE seen TO unseen".into(),
                "DROP VIEW IF EXISTS seen, unseen".into(),
            ],
            2 => {
                vec![format!("CREATE TEMPORARY TABLE {name} (a INT)"), format!("DROP TEMPORARY TABLE IF EXISTS {name}")]
            }
            _ => vec![format!("CREATE PROCEDURE later() DROP TABLE {name}"), "DROP PROCEDURE IF EXISTS later".into()],
        }
    }
}
