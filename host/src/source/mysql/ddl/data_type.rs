//! A column's type, under any of its names.

use super::Dialect;
use super::lexer::Token;
use super::parser::{Parsed, Parser};
use crate::source::mysql::schema::{Base, Form};

impl Parser<'_> {
    pub(super) fn data_type(&mut self) -> Parsed<Form> {
        let (mut form, word) = self.type_name()?;
        if matches!(form.base, Base::Enum | Base::Set) {
            form.labels = self.bracketed(Self::label)?;
        } else if self.at('(') {
            // Oracle's `VARCHAR2(10 CHAR)` has a unit.
            let size = |parser: &mut Self| parser.number().inspect(|_| _ = parser.take_among("CHAR BYTE"));
            match self.bracketed(size)?[..] {
                [bits] if form.base == Base::Float => form.base = if bits > 24 { Base::Double } else { Base::Float },
                [0] if matches!(form.base, Base::Text(_)) && !self.dialect.mariadb && self.dialect.version >= 80000 => {
                    form.base = Base::Text(1)
                }
                [0, 0] => {}
                [length] => form.length = Some(length),
                [length, scale] => (form.length, form.scale) = (Some(length), scale),
                _ => return Err(format!("`{word}` has too many sizes")),
            }
        } else if word == "number" {
            form.base = Base::Double;
        }
        while self.is_among("UNSIGNED SIGNED ZEROFILL") {
            form.zerofill |= self.is_among("ZEROFILL");
            form.unsigned |= self.is_among("UNSIGNED ZEROFILL");
            self.advance();
        }
        Ok(form)
    }

    /// What the name alone says, and its first word.
    fn type_name(&mut self) -> Parsed<(Form, String)> {
        use Base::*;
        let mut dialect = self.dialect;
        let mut word = self.identifier()?.to_lowercase();
        if self.take_symbol('.') {
            let modes = [("oracle_schema", Dialect::ORACLE), ("maxdb_schema", Dialect::MAXDB)];
            dialect.sql_mode = modes.iter().find(|(schema, _)| *schema == word).map_or(0, |(_, mode)| *mode);
            word = self.identifier()?.to_lowercase();
        }
        let is_oracle = dialect.mariadb && dialect.has(Dialect::ORACLE);
        let is_national = matches!(word.as_str(), "national" | "nchar" | "nvarchar");
        if word == "national" {
            word = self.identifier()?.to_lowercase();
        }
        let bytes = |base| Form { charset: "binary".into(), ..Form::new(base) };
        let mut form = match word.as_str() {
            "tinyint" | "int1" => Form::new(Integer(1)),
            "bool" | "boolean" => Form { length: Some(1), ..Form::new(Integer(1)) },
            "smallint" | "int2" => Form::new(Integer(2)),
            "mediumint" | "middleint" | "int3" => Form::new(Integer(3)),
            "int" | "integer" | "int4" => Form::new(Integer(4)),
            "bigint" | "int8" => Form::new(Integer(8)),
            "serial" => Form { unsigned: true, ..Form::new(Integer(8)) },
            "decimal" | "dec" | "numeric" | "fixed" | "number" => Form::new(Decimal),
            "float" | "float4" => Form::new(Float),
            "real" if dialect.has(Dialect::REAL_AS_FLOAT) => Form::new(Float),
            "double" | "float8" | "real" => Form::new(Double),
            "bit" => Form::new(Bit),
            "year" | "sql_tsi_year" => Form::new(Year),
            "date" if is_oracle => Form::new(Datetime),
            "date" => Form::new(Date),
            "time" => Form::new(Time),
            "datetime" => Form::new(Datetime),
            "timestamp" if dialect.has(Dialect::MAXDB) => Form::new(Datetime),
            "timestamp" => Form::new(Timestamp),
            "char" | "character" | "nchar" if self.take_among("VARYING VARCHAR") => Form::new(Varchar),
            "char" | "character" | "nchar" => Form::new(Char),
            "varchar" | "nvarchar" | "varcharacter" | "varchar2" => Form::new(Varchar),
            "binary" => bytes(Char),
            "varbinary" | "raw" => bytes(Varchar),
            "long" if self.take("VARBINARY") => bytes(Text(3)),
            "long" => {
                let _ = self.take_among("VARCHAR VARCHARACTER")
                    || self.take("CHAR VARYING")
                    || self.take("CHARACTER VARYING");
                Form::new(Text(3))
            }
            "tinytext" => Form::new(Text(1)),
            "text" => Form::new(Text(2)),
            "mediumtext" => Form::new(Text(3)),
            "longtext" | "clob" => Form::new(Text(4)),
            "tinyblob" => bytes(Text(1)),
            "blob" if is_oracle && !self.at('(') => bytes(Text(4)),
            "blob" => bytes(Text(2)),
            "mediumblob" => bytes(Text(3)),
            "longblob" => bytes(Text(4)),
            "json" if dialect.mariadb => Form { charset: "utf8mb4".into(), ..Form::new(Text(4)) },
            "json" => Form::new(Json),
            "enum" => Form::new(Enum),
            "set" => Form::new(Set),
            "uuid" => Form::new(Uuid),
            "inet4" => Form::new(Inet4),
            "inet6" => Form::new(Inet6),
            "vector" => Form::new(Vector),
            "geomcollection" | "geometrycollection" => Form::new(Geometry("geomcollection".into())),
            "geometry" | "point" | "linestring" | "polygon" | "multipoint" | "multilinestring" | "multipolygon" => {
                Form::new(Geometry(word.clone()))
            }
            _ => return Err(format!("the type `{word}` is not known")),
        };
        self.take("PRECISION");
        if is_national {
            form.charset = "utf8mb3".into();
        }
        Ok((form, word))
    }

    fn label(&mut self) -> Parsed<String> {
        let Token::Bytes(bytes) = &self.token else { return self.text() };
        // These are bytes in the column's character set, which is most often one of these two.
        let label =
            String::from_utf8(bytes.clone()).unwrap_or_else(|_| bytes.iter().copied().map(char::from).collect());
        self.advance();
        Ok(label)
    }
}
