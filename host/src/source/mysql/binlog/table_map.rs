//! The event that precedes a table's rows. It always has the columns' layouts. MySQL 8 adds their signs and character
//! sets, and `binlog_row_metadata=FULL` their names, labels and the key.

use super::Layout;
use crate::error::{Error, Result};
use crate::source::mysql::cursor::{Cursor, bit};
use crate::source::mysql::ddl::Dialect;
use crate::source::mysql::schema::Name;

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
        (1, Integer(_) | Float | Double | Decimal { .. } | Year) => !has_doubtful_signs,
        (2 | 3, Char(_) | Varchar { .. } | Blob { .. } | Vector(_)) => true,
        (2 | 3, Geometry(_)) => dialect.mariadb,
        (5 | 10 | 11, Set(_)) | (6 | 10 | 11, Enum(_)) | (4 | 8 | 9, _) => true,
        _ => false,
    };
    let mut covered: Vec<&mut Mapped> = columns.iter_mut().filter(covers).collect();
    let stray = || Error::failure("its metadata names a column that it does not have");
    match field {
        1 => {
            let signs: Vec<u8> = values.rest().iter().map(|byte| byte.reverse_bits()).collect();
            covered.iter_mut().enumerate().for_each(|(at, column)| column.unsigned = Some(bit(&signs, at)));
        }
        2 | 10 => {
            let usual = values.packed()? as u16;
            covered.iter_mut().for_each(|column| column.collation = Some(usual));
            while !values.is_empty() {
                let column = covered.get_mut(values.packed()? as usize).ok_or_else(stray)?;
                column.collation = Some(values.packed()? as u16);
            }
        }
        8 | 9 => {
            let mut part = 0;
            while !values.is_empty() {
                part += 1;
                covered.get_mut(values.packed()? as usize).ok_or_else(stray)?.key_part = Some(part);
                if field == 9 {
                    values.packed()?;
                }
            }
        }
        _ => {
            for column in covered {
                match field {
                    3 | 11 => column.collation = Some(values.packed()? as u16),
                    4 => column.name = Some(String::from_utf8_lossy(values.counted()?).into()),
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
