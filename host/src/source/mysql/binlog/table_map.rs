//! The event that precedes a table's rows. It always has the columns' layouts. MySQL 8 adds their signs and character
//! sets, and `binlog_row_metadata=FULL` their names, labels and the key.

use super::Layout;
use crate::error::{Error, Result};
use crate::source::mysql::cursor::{Cursor, bit};
use crate::source::mysql::ddl::Dialect;
use crate::source::mysql::schema::Name;

// The optional fields. Character sets come either as the usual one and its exceptions, or one for each column.
const SIGNS: u8 = 1;
const USUAL_CHARSET: u8 = 2;
const CHARSETS: u8 = 3;
const NAMES: u8 = 4;
const SET_LABELS: u8 = 5;
const ENUM_LABELS: u8 = 6;
const KEY: u8 = 8;
const KEY_WITH_PREFIXES: u8 = 9;
const USUAL_LABEL_CHARSET: u8 = 10;
const LABEL_CHARSETS: u8 = 11;

pub struct TableMap {
    /// It means this table only for one statement.
    pub id: u64,
    pub name: Name,
    /// An error stops the run only if the table is captured.
    pub columns: Result<Vec<Mapped>>,
    pub dialect: Dialect,
}

#[derive(Clone)]
pub struct Mapped {
    pub layout: Layout,
    pub nullable: bool,
    pub unsigned: Option<bool>,
    pub collation: Option<u16>,
    pub name: Option<String>,
    /// In the column's character set.
    pub labels: Option<Vec<Vec<u8>>>,
    /// Its place in the primary key, from 1.
    pub key_part: Option<usize>,
}

impl TableMap {
    pub fn parse(body: &[u8], dialect: Dialect, folds_case: bool) -> Result<Self> {
        let mut fields = Cursor::new(body);
        let (id, _) = (fields.number(6)?, fields.u16()?);
        let mut name = || fields.counted().and_then(|name| fields.u8().map(|_| String::from_utf8_lossy(name).into()));
        let name = Name { database: name()?, table: name()? }.folded(folds_case);
        Ok(Self { id, name, columns: columns(fields, dialect), dialect })
    }

    pub fn layouts(&self) -> Result<Vec<Layout>> {
        Ok(self.columns.as_ref().map_err(Clone::clone)?.iter().map(|column| column.layout).collect())
    }
}

fn columns(mut fields: Cursor, dialect: Dialect) -> Result<Vec<Mapped>> {
    let (codes, mut metadata) = (fields.counted()?, Cursor::new(fields.counted()?));
    let nullable = fields.bytes(codes.len().div_ceil(8))?;
    let column = |(at, &code)| {
        let (layout, nullable) = (Layout::parse(code, &mut metadata)?, bit(nullable, at));
        Ok(Mapped { layout, nullable, unsigned: None, collation: None, name: None, labels: None, key_part: None })
    };
    let mut columns = codes.iter().enumerate().map(column).collect::<Result<Vec<_>>>()?;
    while !fields.is_empty() {
        describe(&mut columns, fields.u8()?, Cursor::new(fields.counted()?), dialect)?;
    }
    Ok(columns)
}

/// Applies one optional field. Each covers only the columns of some types.
fn describe(columns: &mut [Mapped], field: u8, mut values: Cursor, dialect: Dialect) -> Result<()> {
    use Layout::*;
    // Early releases of MySQL 8 do not count a year among the numbers, which shifts the signs after it.
    let has_doubtful_signs =
        !dialect.mariadb && dialect.version < 80033 && columns.iter().any(|each| each.layout == Year);
    let covers = |column: &&mut Mapped| match (field, column.layout) {
        (SIGNS, Integer(_) | Float | Double | Decimal { .. } | Year) => !has_doubtful_signs,
        (USUAL_CHARSET | CHARSETS, Char(_) | Varchar { .. } | Blob { .. } | Vector(_)) => true,
        (USUAL_CHARSET | CHARSETS, Geometry(_)) => dialect.mariadb,
        (USUAL_LABEL_CHARSET | LABEL_CHARSETS, Set(_) | Enum(_)) => true,
        (SET_LABELS, Set(_)) | (ENUM_LABELS, Enum(_)) | (NAMES | KEY | KEY_WITH_PREFIXES, _) => true,
        _ => false,
    };
    let mut covered: Vec<&mut Mapped> = columns.iter_mut().filter(covers).collect();
    let stray = || Error::failure("its metadata names a column that it does not have");
    match field {
        SIGNS => {
            let signs: Vec<u8> = values.rest().iter().map(|byte| byte.reverse_bits()).collect();
            covered.iter_mut().enumerate().for_each(|(at, column)| column.unsigned = Some(bit(&signs, at)));
        }
        USUAL_CHARSET | USUAL_LABEL_CHARSET => {
            let usual = values.packed()? as u16;
            covered.iter_mut().for_each(|column| column.collation = Some(usual));
            while !values.is_empty() {
                let column = covered.get_mut(values.packed()? as usize).ok_or_else(stray)?;
                column.collation = Some(values.packed()? as u16);
            }
        }
        KEY | KEY_WITH_PREFIXES => {
            let mut part = 0;
            while !values.is_empty() {
                part += 1;
                covered.get_mut(values.packed()? as usize).ok_or_else(stray)?.key_part = Some(part);
                if field == KEY_WITH_PREFIXES {
                    values.packed()?;
                }
            }
        }
        _ => {
            for column in covered {
                match field {
                    CHARSETS | LABEL_CHARSETS => column.collation = Some(values.packed()? as u16),
                    NAMES => column.name = Some(String::from_utf8_lossy(values.counted()?).into()),
                    _ => {
                        let labels = (0..values.packed()?).map(|_| values.counted().map(Vec::from));
                        column.labels = Some(labels.collect::<Result<_>>()?);
                    }
                }
            }
        }
    }
    Ok(())
}
