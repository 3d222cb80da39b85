//! How the servers differ.

use tailrace_copy::Name;

#[derive(Default)]
pub struct Server {
    pub is_mariadb: bool,
    version: [u32; 3],
    /// It takes the names of databases and tables in lower case.
    folds_names: bool,
    /// The most bytes of a statement.
    pub room: usize,
}

impl Server {
    pub fn new(version: &str, folds_names: bool, max_allowed_packet: usize) -> Self {
        let mut numbers = version.split(['.', '-']).map(|number| number.parse().unwrap_or(0));
        Self {
            is_mariadb: version.contains("MariaDB"),
            version: std::array::from_fn(|_| numbers.next().unwrap_or(0)),
            folds_names,
            // The command has a few bytes of its own.
            room: max_allowed_packet.saturating_sub(16),
        }
    }

    fn is_mysql_from(&self, version: [u32; 3]) -> bool {
        !self.is_mariadb && self.version >= version
    }

    pub fn is_mariadb_from(&self, version: [u32; 3]) -> bool {
        self.is_mariadb && self.version >= version
    }

    pub fn name(&self, schema: &str, table: &str) -> Name {
        let [schema, table] =
            [schema, table].map(|name| if self.folds_names { name.to_lowercase() } else { name.into() });
        Name { schema, table }
    }

    /// It has deprecated `VALUES(column)` for an alias of the new row.
    pub fn has_row_alias(&self) -> bool {
        self.is_mysql_from([8, 0, 19])
    }

    pub fn has_rename_column(&self) -> bool {
        self.is_mysql_from([8, 0, 0]) || self.is_mariadb_from([10, 5, 2])
    }

    pub fn usual_collation(&self) -> &'static str {
        if self.is_mysql_from([8, 0, 0]) { "utf8mb4_0900_ai_ci" } else { "utf8mb4_general_ci" }
    }

    /// It tells all strings apart, but on MySQL before 8.0.17 not by their trailing spaces.
    pub fn exact_collation(&self) -> &'static str {
        match self.is_mariadb {
            true => "utf8mb4_nopad_bin",
            false if self.is_mysql_from([8, 0, 17]) => "utf8mb4_0900_bin",
            false => "utf8mb4_bin",
        }
    }
}
