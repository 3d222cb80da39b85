//! The messages of `pgoutput`, version 1, in which the server sends only committed transactions, whole.

use crate::change::{Lsn, Op};
use crate::error::{Error, Result};
use crate::source::postgres::catalog::Oid;
use crate::source::postgres::charset::Charset;
use crate::source::postgres::cursor::Cursor;

/// From 1970 to the server's epoch, 2000.
const EPOCH_MICROS: i64 = 946_684_800_000_000;

pub enum Message<'a> {
    /// `sent` is the end of all that the server has decoded.
    Keepalive {
        sent: Lsn,
        wants_answer: bool,
    },
    /// Times are microseconds since 1970, on the server's clock.
    Begin {
        commit: Lsn,
        time: i64,
        xid: u32,
        sent_at: i64,
    },
    Commit {
        end: Lsn,
    },
    Relation(Box<Relation>),
    /// Names a type that the next relation uses. For a domain, the name is its base type's.
    Type {
        oid: Oid,
        builtin: bool,
        name: String,
    },
    /// `tuples` is at the tag of the first image.
    Row {
        op: Op,
        table: Oid,
        tuples: Cursor<'a>,
    },
    Truncate(Vec<Oid>),
    Ignored,
}

/// A table as it was at this point of the log.
pub struct Relation {
    pub oid: Oid,
    pub schema: String,
    pub name: String,
    pub full_identity: bool,
    pub columns: Vec<RelationColumn>,
}

#[derive(Clone)]
pub struct RelationColumn {
    pub in_identity: bool,
    pub name: String,
    pub type_oid: Oid,
    pub modifier: i32,
}

pub enum Datum<'a> {
    Null,
    /// A TOAST value that the update did not touch.
    Unchanged,
    Text(&'a [u8]),
}

/// Parses the body of a `CopyData` message.
#[inline]
pub fn parse<'a>(body: &'a [u8], charset: &Charset) -> Result<Message<'a>> {
    let mut body = Cursor::new(body);
    let time = |body: &mut Cursor| Ok::<_, Error>((body.u64()? as i64).saturating_add(EPOCH_MICROS));
    let sent_at = match body.u8()? {
        b'k' => {
            let (sent, _clock, wants_answer) = (Lsn(body.u64()?), body.u64()?, body.u8()? != 0);
            return Ok(Message::Keepalive { sent, wants_answer });
        }
        b'w' => (body.u64()?, body.u64()?, time(&mut body)?).2,
        tag => return Err(unknown(tag)),
    };
    Ok(match body.u8()? {
        b'B' => Message::Begin { commit: Lsn(body.u64()?), time: time(&mut body)?, xid: body.u32()?, sent_at },
        b'C' => {
            let (_flags, _commit, end) = (body.u8()?, body.u64()?, Lsn(body.u64()?));
            Message::Commit { end }
        }
        b'I' => Message::Row { op: Op::Insert, table: body.u32()?, tuples: body },
        b'U' => Message::Row { op: Op::Update, table: body.u32()?, tuples: body },
        b'D' => Message::Row { op: Op::Delete, table: body.u32()?, tuples: body },
        b'R' => Message::Relation(Box::new(relation(body, charset)?)),
        b'Y' => {
            Message::Type { oid: body.u32()?, builtin: body.text()?.is_empty(), name: charset.decode(body.text()?) }
        }
        b'T' => {
            let (count, _options) = (body.u32()?, body.u8()?);
            Message::Truncate((0..count).map(|_| body.u32()).collect::<Result<_>>()?)
        }
        // An origin, or an application's own message.
        b'O' | b'M' => Message::Ignored,
        tag => return Err(unknown(tag)),
    })
}

fn relation(mut body: Cursor, charset: &Charset) -> Result<Relation> {
    let (oid, schema, name, full_identity) =
        (body.u32()?, charset.decode(body.text()?), charset.decode(body.text()?), body.u8()? == b'f');
    let columns = (0..body.u16()?).map(|_| {
        Ok(RelationColumn {
            in_identity: body.u8()? & 1 == 1,
            name: charset.decode(body.text()?),
            type_oid: body.u32()?,
            modifier: body.u32()? as i32,
        })
    });
    Ok(Relation { oid, schema, name, full_identity, columns: columns.collect::<Result<_>>()? })
}

#[inline]
pub fn datum<'a>(tuple: &mut Cursor<'a>) -> Result<Datum<'a>> {
    match tuple.u8()? {
        b't' => Ok(tuple.counted()?.map_or(Datum::Null, Datum::Text)),
        b'n' => Ok(Datum::Null),
        b'u' => Ok(Datum::Unchanged),
        tag => Err(unknown(tag)),
    }
}

#[cold]
pub fn unknown(tag: u8) -> Error {
    Error::failure(format!("PostgreSQL sent something with the unknown tag `{}`", tag.escape_ascii()))
}
