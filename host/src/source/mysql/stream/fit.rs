//! Checks a table map against the tracked definition, and makes a definition of one that has full metadata.

use crate::error::{Error, Result};
use crate::source::mysql::binlog::{Layout, Mapped, TableMap};
use crate::source::mysql::catalog::Catalog;
use crate::source::mysql::charset::{self, Collations};
use crate::source::mysql::schema::{Base, Basis, Column, Definition, Form, Index, IndexKind, Part, Role};

/// In bytes. Every engine takes a key of this length without hashing it.
const SHORT_KEY: u64 = 900;

/// The map's columns without those that MariaDB keeps out of sight: a row's period, and hashes for long indexes.
pub fn visible<'a>(map: &'a TableMap, definition: &Definition) -> Result<&'a [Mapped]> {
    let mut columns = &map.columns.as_ref().map_err(Clone::clone)?[..];
    let periods =
        if definition.versioned && definition.columns.iter().all(|column| column.role != Role::RowEnd) { 2 } else { 0 };
    let mut hashes =
        definition.indexes.iter().filter(|index| map.dialect.mariadb && definition.is_hashed(index, SHORT_KEY));
    while let [rest @ .., last] = columns
        && last.layout == Layout::Integer(8)
        && match &last.name {
            Some(name) => {
                map.dialect.mariadb && name.starts_with("DB_ROW_HASH_") && definition.position(name).is_none()
            }
            None => columns.len() > definition.columns.len() + periods && hashes.next().is_some(),
        }
    {
        columns = rest;
    }
    Ok(&columns[..columns.len().saturating_sub(periods)])
}

/// Says how the two disagree, if they do.
pub fn disagreement(columns: &[Mapped], definition: &Definition, collations: &Collations) -> Option<String> {
    if columns.len() != definition.columns.len() {
        return Some(format!("the log has {} columns where {} are known", columns.len(), definition.columns.len()));
    }
    let misfit = columns.iter().zip(&definition.columns).find(|(mapped, column)| {
        // The default for a TIMESTAMP depends on a setting that not every server logs.
        let is_as_nullable = mapped.nullable == column.nullable || column.form.base == Base::Timestamp;
        !(fits(mapped, &column.form, collations)
            && is_as_nullable
            && mapped.name.as_ref().is_none_or(|name| *name == column.name))
    });
    let (mapped, Column { name, form: known, nullable, .. }) = misfit?;
    let text = |form: &Form, nullable: bool| {
        let charset =
            if form.charset.is_empty() || form.is_binary() { String::new() } else { format!(" in {}", form.charset) };
        format!("{form}{charset}{}", if nullable { "" } else { " NOT NULL" })
    };
    let logged = form(mapped, collations).map_or("another type".into(), |form| text(&form, mapped.nullable));
    Some(format!("the log has {logged} where `{name}` is {}", text(known, *nullable)))
}

fn fits(mapped: &Mapped, form: &Form, collations: &Collations) -> bool {
    let size = form.size();
    let is_laid_out = match (mapped.layout, &form.base) {
        (Layout::Integer(logged), Base::Integer(own)) => {
            logged == *own && mapped.unsigned.is_none_or(|sign| sign == form.unsigned)
        }
        (Layout::Decimal { digits, scale }, Base::Decimal) => (size, form.scale) == (digits.into(), scale.into()),
        (Layout::Bits(bits), Base::Bit) => size == u32::from(bits),
        (Layout::Time(digits), Base::Time)
        | (Layout::Datetime(digits), Base::Datetime)
        | (Layout::Timestamp(digits), Base::Timestamp) => size == u32::from(digits),
        (Layout::Char(most), Base::Char) => form.capacity() == u64::from(most),
        (Layout::Varchar { most, compressed }, Base::Varchar) => {
            form.capacity() + u64::from(compressed) == u64::from(most)
        }
        (Layout::Enum(bytes), Base::Enum) => (bytes > 1) == (form.labels.len() > 255),
        (Layout::Set(bytes), Base::Set) => form.labels.len() <= 8 * usize::from(bytes),
        (Layout::Blob { width, .. }, Base::Text(own)) => width == *own,
        (Layout::Char(16), Base::Uuid | Base::Inet6) | (Layout::Char(4), Base::Inet4) => true,
        (Layout::OldTime(_), Base::Time)
        | (Layout::OldDatetime(_), Base::Datetime)
        | (Layout::OldTimestamp(_), Base::Timestamp) => true,
        (Layout::Float, Base::Float)
        | (Layout::Double, Base::Double)
        | (Layout::Year, Base::Year)
        | (Layout::Date, Base::Date) => true,
        (Layout::Json(_), Base::Json)
        | (Layout::Geometry(_), Base::Geometry(_))
        | (Layout::Vector(_), Base::Vector) => true,
        _ => false,
    };
    let collation = mapped.collation.filter(|_| form.has_charset());
    is_laid_out
        && collation.is_none_or(|collation| collations.charset_of(collation).is_ok_and(|name| name == form.charset))
}

/// The definition that full metadata gives, with what it does not tell taken from the tracked one.
pub async fn described(columns: &[Mapped], tracked: &Definition, catalog: &Catalog) -> Result<Option<Definition>> {
    let mut definition = Definition { columns: Vec::new(), ..tracked.clone() };

    for mapped in columns {
        let Some(name) = &mapped.name else { return Ok(None) };
        let mut column = match tracked.position(name).map(|at| &tracked.columns[at]) {
            Some(known) if fits(mapped, &known.form, &catalog.collations) => {
                Column { name: name.clone(), ..known.clone() }
            }
            _ => Column::new(name.clone(), form(mapped, &catalog.collations)?),
        };
        column.nullable = mapped.nullable;
        if let Some(labels) = &mapped.labels {
            let charset = catalog.charset(&column.form.charset).await?;
            (column.form.labels, column.doubtful) =
                (labels.iter().map(|label| charset.text(label)).collect(), Vec::new());
        }
        definition.columns.push(column);
    }
    definition.succeed(tracked);
    if tracked.basis == Basis::Later {
        definition.relieve(tracked);
    }

    let is_key = |at: &usize| columns[*at].key_part.is_some() && definition.columns[*at].role != Role::RowEnd;
    let mut key: Vec<usize> = (0..columns.len()).filter(is_key).collect();
    key.sort_by_key(|&at| columns[at].key_part);
    // A key with a period is no key here, since rows have no column of that name.
    let has_period = |index: &Index| index.is_unique() && index.parts.iter().any(|part| part.column.is_none());
    if key.is_empty() {
        definition.indexes.retain(|index| index.kind != IndexKind::Primary || has_period(index));
    } else if key != definition.key() && !definition.indexes.first().is_some_and(has_period) {
        let parts = key.iter().map(|&at| Part { column: columns[at].name.clone(), prefix: None }).collect();
        definition.indexes =
            vec![Index { name: Index::PRIMARY.into(), kind: IndexKind::Primary, parts, hashed: false }];
    }
    Ok(Some(definition))
}

fn form(mapped: &Mapped, collations: &Collations) -> Result<Form> {
    let charset = mapped.collation.map_or(Ok("binary"), |collation| collations.charset_of(collation))?;
    let characters = |bytes: u16| u32::from(bytes) / charset::widest(charset) as u32;
    let (base, length) = match mapped.layout {
        Layout::Integer(size) => (Base::Integer(size), None),
        Layout::Float => (Base::Float, None),
        Layout::Double => (Base::Double, None),
        Layout::Decimal { digits, .. } => (Base::Decimal, Some(digits.into())),
        Layout::Bits(bits) => (Base::Bit, Some(bits.into())),
        Layout::Year => (Base::Year, None),
        Layout::Date => (Base::Date, None),
        Layout::Time(digits) => (Base::Time, Some(digits.into())),
        Layout::Datetime(digits) => (Base::Datetime, Some(digits.into())),
        Layout::Timestamp(digits) => (Base::Timestamp, Some(digits.into())),
        Layout::Char(most) => (Base::Char, Some(characters(most))),
        Layout::Varchar { most, compressed } => {
            (Base::Varchar, Some(characters(most.saturating_sub(compressed.into()))))
        }
        Layout::Blob { width, .. } => (Base::Text(width), None),
        Layout::Json(_) => (Base::Json, None),
        Layout::Geometry(_) => (Base::Geometry("geometry".into()), None),
        Layout::Vector(_) => (Base::Vector, None),
        Layout::Enum(_) => (Base::Enum, None),
        Layout::Set(_) => (Base::Set, None),
        Layout::OldTime(_) | Layout::OldDatetime(_) | Layout::OldTimestamp(_) => {
            return Err(Error::failure("the log does not give the precision of a time in the old format"));
        }
    };
    let scale = if let Layout::Decimal { scale, .. } = mapped.layout { scale.into() } else { 0 };
    let mut form = Form { length, scale, unsigned: mapped.unsigned == Some(true), ..Form::new(base) };
    form.settle(charset);
    Ok(form)
}
