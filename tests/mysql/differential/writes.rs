//! Rows whose values come out wrong under a wrong sign, width, scale, character set or label.
//!
//! They are written outside strict mode and with `IGNORE`, so the server cuts each value to fit its column.

use super::author::Author;
use crate::mysql::oracle::{Column, Table, quote};

impl Author {
    /// Two new rows, and perhaps a change to old ones.
    pub fn writes(&mut self, table: &Table) -> Vec<String> {
        let columns: Vec<_> = table.columns.iter().filter(|column| !column.generated).collect();
        let names: Vec<_> = columns.iter().map(|column| quote(&column.name)).collect();
        let row = columns.iter().map(|column| value(column)).collect::<Vec<_>>().join(", ");
        let (path, names) = (table.path(), names.join(", "));
        let mut writes =
            vec![format!("<INSERT IGNORE|INSERT IGNORE|REPLACE> INTO {path} ({names}) VALUES ({row}), ({row})")];
        if let Some(column) = self.rng.choice(&columns).filter(|_| self.rng.bool()) {
            let update = format!("UPDATE IGNORE {path} SET {} = {}", quote(&column.name), value(column));
            writes.push(format!("<{update}|{update}|DELETE FROM {path}> LIMIT 2"));
        }
        writes.iter().map(|write| self.expand(write)).collect()
    }
}

fn value(column: &Column) -> String {
    let shape = |text: &str| format!("ST_GeomFromText('{text}')");
    let value = match column.data_type.as_str() {
        "tinyint" | "smallint" | "mediumint" | "int" | "bigint" => "[-]<1|7|100|200|40000|9000000|3000000000>".into(),
        "decimal" | "float" | "double" => "[-]<0.1|1.25|37|99999.015625|123456789012.3456789>".into(),
        "bit" => "<0|1|5|300|18446744073709551615>".into(),
        "year" => "<1901|2026|2155>".into(),
        "date" | "datetime" | "timestamp" => "'<1999-12-31|2026-03-0<1|2|3>> 05:06:07[.123456|.5]'".into(),
        "time" => "'[-]<05|838>:06:07[.123456|.5]'".into(),
        "enum" | "set" => "<1|2|3|4|5|6>".into(),
        "json" => r#"<'{"a": 1.5, "é": null}'|'"text"'|'7'>"#.into(),
        "uuid" => "'123e4567-e89b-<1|4>2d3-a456-42661417400<0|1|2>'".into(),
        "inet4" => "'192.0.2.<0|1|2>'".into(),
        "inet6" => "'2001:db8::[1|2]'".into(),
        "geometry" | "point" => shape("POINT(1 <2|3>)"),
        "linestring" => shape("LINESTRING(0 0, 1 1)"),
        "polygon" => shape("POLYGON((0 0, 1 0, 1 1, 0 0))"),
        "multipoint" => shape("MULTIPOINT(0 0, 1 1)"),
        "multilinestring" => shape("MULTILINESTRING((0 0, 1 1))"),
        "multipolygon" => shape("MULTIPOLYGON(((0 0, 1 0, 1 1, 0 0)))"),
        "geomcollection" => shape("GEOMETRYCOLLECTION(POINT(1 2))"),
        // MariaDB's JSON is a LONGTEXT that must hold JSON.
        "longtext" => r#"'"<é|Ж>Ж日é"'"#.into(),
        _ => "'<é|Ж|日|a|b|c>é<Ж|ł>日[😀][ ]'".into(),
    };
    if column.nullable { format!("<{value}|{value}|{value}|{value}|NULL>") } else { value }
}
