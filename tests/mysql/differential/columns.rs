//! Column definitions: every type under each of its names, with the attributes that it takes.

use super::author::Author;
use super::indexes::{Part, Prefix};

const SIGN: &str = "[ UNSIGNED| UNSIGNED| SIGNED| ZEROFILL| UNSIGNED ZEROFILL]";
const FRACTION: &str = "[(<0|1|2|3|4|5|6>)]";
const LENGTH: &str = "(<1|2|10|40|63|64|85|86|191|255>)";

pub const CHARACTER_SET: &str =
    "<latin1|utf8|utf8mb3|utf8mb4|'utf8mb4'|`latin1`|ascii|cp1251|latin2|gbk|sjis|ucs2|utf16|utf32|binary>";
const COLLATION: &str = "<latin1_bin|latin1_german2_ci|utf8_general_ci|utf8_bin|utf8mb4_bin|'utf8mb4_unicode_ci'|\
    cp1251_general_cs|koi8r_general_ci|big5_bin|utf16le_bin|ascii_bin>";
const BOTH: &str = "<latin1 COLLATE latin1_general_cs|utf8mb4 COLLATE utf8mb4_unicode_520_ci|utf8 COLLATE utf8_bin>";

impl Author {
    /// A table's or a database's default.
    pub fn default_character_set(&mut self) -> String {
        let collation = self.pick_for_server(&[COLLATION], &["utf8mb4_0900_as_cs"], &["utf8mb4_uca1400_ai_ci"]);
        format!(
            "[DEFAULT ]<<CHARSET|CHARACTER SET>< |=| = ><{CHARACTER_SET}|{CHARACTER_SET}|{BOTH}>|\
             COLLATE< |=>{collation}>"
        )
    }

    pub fn conversion(&self) -> String {
        format!("CONVERT TO <CHARSET|CHARACTER SET> <{CHARACTER_SET}|{CHARACTER_SET}|{CHARACTER_SET}|{BOTH}>")
    }

    /// All that follows a column's name.
    pub fn definition(&mut self) -> String {
        let (data_type, default) = self.data_type();
        let data_type = self.expand(&data_type);
        let mut attributes = vec![self.expand("<| NULL| NOT NULL| NOT NULL>")];
        if !default.is_empty() && self.one_in(3) {
            attributes.push(format!(" DEFAULT {default}"));
        }
        if self.one_in(6) {
            attributes.push(format!(" COMMENT {}", self.string()));
        }
        if self.one_in(8) && Part::of("", &data_type).is_some_and(|part| part.prefix != Prefix::Needed) {
            attributes.push(" <UNIQUE[ KEY]|UNIQUE|[PRIMARY ]KEY>".into());
        }
        if self.one_in(10) {
            let mysql8 = [" /*!80023 INVISIBLE */", " <IN|>VISIBLE", " SECONDARY_ENGINE_ATTRIBUTE ''"];
            let all = ["[ COLUMN_FORMAT <FIXED|DYNAMIC|DEFAULT>| STORAGE DISK]"];
            attributes.push(self.pick_for_server(&all, &mysql8, &[" INVISIBLE", " CHECK (1 IS NOT NULL)"]).into());
        }
        if self.one_in(3) {
            self.rng.shuffle(&mut attributes);
        }
        match self.rng.u8(..40) {
            0 => "<SERIAL|INT SERIAL DEFAULT VALUE|BIGINT AUTO_INCREMENT UNIQUE|INT NULL AUTO_INCREMENT KEY>".into(),
            1 => "<INT|VARCHAR(20)> [GENERATED ALWAYS ]AS (<1 + 2|char_length('a)')>)[ VIRTUAL| STORED]".into(),
            _ => data_type + &attributes.concat(),
        }
    }

    /// A type, and a default that suits it, or "".
    fn data_type(&mut self) -> (String, &'static str) {
        let text = format!(
            "[ <CHARSET|CHARACTER SET> {CHARACTER_SET}| CHARACTER SET <{CHARACTER_SET}|{BOTH}>| COLLATE {COLLATION}|\
             < BINARY| ASCII| UNICODE| BYTE| BINARY CHARSET latin1| CHAR SET utf8mb4 BINARY>]"
        );
        match self.rng.u8(..24) {
            0..4 => {
                let name = "<TINYINT|SMALLINT|MEDIUMINT|MIDDLEINT|INT|INT|INTEGER|BIGINT|INT<1|2|3|4|8>>";
                (format!("<{name}[(<1|4|11|20>)]{SIGN}|{name}{SIGN}|BOOL[EAN]|TINYINT(1)>"), "<0|'1'|+7|TRUE|0x10>")
            }
            4 | 5 => {
                (format!("<DECIMAL|DEC|NUMERIC|FIXED>[(<5|10,2|10, 0|18,9|30,25|65,30>)]{SIGN}"), "<0|1.5|'2'|.5>")
            }
            6 | 7 => {
                let names = "<FLOAT|FLOAT4|FLOAT8|REAL|REAL|DOUBLE[ PRECISION]>[(<7,2|12,4>)]";
                (format!("<{names}|{names}|FLOAT(<1|24|25|53>)>{SIGN}"), "<0|1.5|2e1|25E-2>")
            }
            8 => ("BIT[(<1|7|8|9|33|64>)]".into(), "<0|b'1'|0b1>"),
            9 => ("DATE".into(), "<'2026-03-04'|DATE '2026-03-04'|20260304>"),
            10 => (format!("<TIME{FRACTION}|TIME{FRACTION}|YEAR[(4)]>"), "0"),
            11 => (format!("<DATETIME|TIMESTAMP>{FRACTION}"), "'2026-03-04 05:06:07'"),
            12 => ("<DATETIME|TIMESTAMP>".into(), "<CURRENT_TIMESTAMP|NOW()|LOCALTIME>[ ON UPDATE CURRENT_TIMESTAMP]"),
            13..16 => {
                let varying = "<VARCHAR|VARCHAR|VARCHARACTER|<CHAR|CHARACTER> VARYING>";
                (
                    format!("<<CHAR|CHARACTER>[{LENGTH}]|{varying}<{LENGTH}|{LENGTH}|(300)>>{text}"),
                    "<''|'a'|_utf8'b'|'' 'c'>",
                )
            }
            16 => {
                let varying = "<NVARCHAR|NCHAR <VARCHAR|VARYING>|NATIONAL <VARCHAR|CHAR VARYING|CHARACTER VARYING>>";
                (format!("<<NCHAR|NATIONAL CHAR[ACTER]>[{LENGTH}]|{varying}{LENGTH}>[ BINARY]"), "N'a'")
            }
            17 | 18 => {
                let names = "<TINYTEXT|TEXT|TEXT|MEDIUMTEXT|LONGTEXT|LONG[ VARCHAR]|TEXT(<60|100|255|20000|70000>)>";
                // Outside strict mode, the server makes a VARCHAR that is too long a TEXT.
                (
                    if self.mode.is_empty() {
                        format!("<{names}|VARCHAR(70000)>{text}")
                    } else {
                        format!("{names}{text}")
                    },
                    "",
                )
            }
            19 => {
                let blobs = "<TINYBLOB|BLOB[(<255|256|70000>)]|MEDIUMBLOB|LONGBLOB|LONG VARBINARY>";
                (format!("<BINARY[{LENGTH}]|VARBINARY{LENGTH}|{blobs}>"), "")
            }
            20 | 21 => {
                let labels = r"'a'[,'it''s'][, 'B '][,'x)'][,'c:\\d'][, 'né'][,x'7a'][,'NULL']";
                (format!("<ENUM|SET>[ ]({labels})[ CHARSET <latin1|utf8mb4|utf16>| COLLATE utf8_bin]"), "'a'")
            }
            22 => (
                "<JSON|JSON|GEOMETRY|POINT|LINESTRING|POLYGON|MULTI<POINT|LINESTRING|POLYGON>|GEOMETRYCOLLECTION>"
                    .into(),
                "",
            ),
            _ if self.mode == "ORACLE" => {
                ("<VARCHAR2(20)|NUMBER[(8,2)]|RAW(9)|CLOB|BLOB|[mariadb_schema.]DATE>".into(), "")
            }
            _ => {
                let mysql8 = ["GEOMCOLLECTION", "POINT /*!80003 SRID 0 */", "TEXT DEFAULT (concat('a', ')'))"];
                let mariadb = ["<UUID|INET4|INET6>", "<VARCHAR(200)|TEXT|BLOB> COMPRESSED", "INT DEFAULT (1 + 2)"];
                (self.pick_for_server(&["INT DEFAULT -1"], &mysql8, &mariadb).into(), "")
            }
        }
    }
}
