//! The events of a binlog that are not about rows.

use std::borrow::Cow;
use std::io::Read;

use crate::error::{Error, Result};
use crate::source::mysql::cursor::{Cursor, big_endian};
use crate::source::mysql::ddl::Dialect;
use crate::source::mysql::gtid::{Gtid, uuid_text};

pub const QUERY: u8 = 2;
pub const ROTATE: u8 = 4;
pub const FORMAT: u8 = 15;
pub const XID: u8 = 16;
pub const LOAD_QUERY: u8 = 18;
pub const TABLE_MAP: u8 = 19;
pub const INCIDENT: u8 = 26;
pub const HEARTBEAT: u8 = 27;
pub const GTID: u8 = 33;
pub const ANONYMOUS_GTID: u8 = 34;
pub const XA_PREPARE: u8 = 38;
pub const PAYLOAD: u8 = 40;
pub const HEARTBEAT_2: u8 = 41;
pub const TAGGED_GTID: u8 = 42;
pub const MARIADB_GTID: u8 = 162;
pub const COMPRESSED_QUERY: u8 = 165;
/// Events that change nothing themselves: a statement's context, the text behind row events, the server's own notes.
pub const ASIDES: [u8; 16] = [3, 5, 9, 11, 13, 14, 17, 28, 29, 35, 36, 37, 160, 161, 163, 164];

/// The server's limit on an event, and on a value.
pub const LARGEST: u64 = 1 << 30;

#[derive(Clone, Copy)]
pub struct Header {
    /// In seconds since 1970.
    pub time: u32,
    pub kind: u8,
    pub server: u32,
    pub size: u32,
    /// The low 32 bits of the offset after it, or 0.
    pub next: u32,
    pub flags: u16,
}

impl Header {
    pub const SIZE: usize = 19;
    pub const IN_USE: u8 = 0x01;
    pub const USES_TEMPORARY: u16 = 0x04;
    pub const ARTIFICIAL: u16 = 0x20;
    pub const IGNORABLE: u16 = 0x80;

    #[inline]
    pub fn parse(event: &[u8]) -> Result<Self> {
        let mut fields = Cursor::new(event);
        let (time, kind, server) = (fields.u32()?, fields.u8()?, fields.u32()?);
        Ok(Self { time, kind, server, size: fields.u32()?, next: fields.u32()?, flags: fields.u16()? })
    }
}

/// The kind and version of the server that wrote a binlog, from its text such as `8.4.3-log`.
pub fn dialect(version: &str) -> Dialect {
    let numbers = version.split(|character: char| !character.is_ascii_digit()).take(3);
    let version_number = numbers.fold(0, |all, part| all * 100 + part.parse().unwrap_or(0_u32).min(99));
    Dialect { mariadb: version.contains("MariaDB"), version: version_number, ..Dialect::default() }
}

/// What the event that opens a transaction says.
#[derive(Default)]
pub struct Opening {
    pub gtid: Option<Gtid>,
    /// When it first committed, in microseconds since 1970.
    pub time: Option<i64>,
    /// It lasts until a commit, and is not just one statement.
    pub is_block: bool,
}

impl Opening {
    pub fn parse(header: Header, body: &[u8]) -> Result<Self> {
        let mut fields = Cursor::new(body);
        match header.kind {
            MARIADB_GTID => {
                let (number, domain, flags) = (fields.number(8)?, fields.u32()?, fields.u8()?);
                let gtid = Some(Gtid::Mariadb { domain, server: header.server, number });
                Ok(Self { gtid, time: None, is_block: flags & 1 == 0 })
            }
            TAGGED_GTID => Self::tagged(fields),
            kind => {
                let (_, uuid, number) = (fields.u8()?, fields.array()?, fields.number(8)?);
                let gtid = (kind == GTID).then(|| Gtid::Mysql { source: uuid_text(uuid), number });
                let mut time = fields.bytes(17).and_then(|_| fields.number(7)).unwrap_or(0);
                // A replica adds the time on the server where it began.
                if time >> 55 == 1 {
                    time = Some(fields.number(7)?).filter(|&first| first > 0).unwrap_or(time ^ 1 << 55);
                }
                Ok(Self { gtid, time: (time > 0).then_some(time as i64), is_block: false })
            }
        }
    }

    /// Its fields are numbered, and each number's low bits tell its width.
    fn tagged(mut fields: Cursor) -> Result<Self> {
        fn number(fields: &mut Cursor) -> Result<u64> {
            match fields.rest().first().map_or(1, |first| first.trailing_ones() as usize + 1) {
                9 => fields.u8().and_then(|_| fields.number(8)),
                width => Ok(fields.number(width)? >> width),
            }
        }
        let (mut uuid, mut tag, mut serial, mut time) = ([0; 16], String::new(), 0, 0);
        (0..3).try_for_each(|_| number(&mut fields).map(drop))?;
        while !fields.is_empty() {
            match number(&mut fields)? {
                1 => uuid.iter_mut().try_for_each(|byte| number(&mut fields).map(|value| *byte = value as u8))?,
                2 => serial = number(&mut fields)? >> 1,
                3 => {
                    tag = String::from_utf8_lossy(number(&mut fields).and_then(|size| fields.bytes(size as usize))?)
                        .into()
                }
                6 | 7 => time = Some(number(&mut fields)?).filter(|&time| time > 0).unwrap_or(time),
                0..8 => drop(number(&mut fields)?),
                _ => break,
            }
        }
        let source = if tag.is_empty() { uuid_text(uuid) } else { format!("{}:{tag}", uuid_text(uuid)) };
        let time = i64::try_from(time).ok().filter(|&time| time > 0);
        Ok(Self { gtid: Some(Gtid::Mysql { source, number: serial }), time, is_block: false })
    }
}

/// A statement, with the session that ran it.
pub struct Query<'a> {
    pub thread: u32,
    pub error: u16,
    status: &'a [u8],
    pub database: &'a [u8],
    pub text: Cow<'a, [u8]>,
}

/// The settings that a statement ran under.
pub struct Session {
    pub dialect: Dialect,
    pub client_collation: u16,
    pub server_collation: u16,
    /// MariaDB may log an `ALTER` also as it begins, and as it is given up.
    pub is_tentative: bool,
}

impl<'a> Query<'a> {
    pub fn parse(kind: u8, body: &'a [u8]) -> Result<Self> {
        let mut fields = Cursor::new(body);
        let (thread, _, database_length, error) = (fields.u32()?, fields.u32()?, fields.u8()?, fields.u16()?);
        let status_length = fields.u16()?;
        fields.bytes(if kind == LOAD_QUERY { 13 } else { 0 })?;
        let (status, database) = (fields.bytes(status_length.into())?, fields.bytes(database_length.into())?);
        fields.u8()?;
        let text = if kind == COMPRESSED_QUERY { inflate(fields.rest())?.into() } else { fields.rest().into() };
        Ok(Self { thread, error, status, database, text })
    }

    pub fn session(&self, dialect: Dialect) -> Result<Session> {
        let mut session = Session { dialect, client_collation: 0, server_collation: 0, is_tentative: false };
        let mut fields = Cursor::new(self.status);
        while !fields.is_empty() {
            match fields.u8()? {
                0 => session.dialect.implicit_timestamps = fields.u32()? & 1 << 24 == 0 && dialect.mariadb,
                1 => session.dialect.sql_mode = fields.number(8)?,
                4 => {
                    let collations = [fields.u16()?, fields.u16()?, fields.u16()?];
                    (session.client_collation, session.server_collation) = (collations[0], collations[2]);
                }
                16 => session.dialect.implicit_timestamps = fields.u8()? == 0,
                130 => {
                    let flags = fields.u8()?;
                    session.is_tentative = flags & (2 | 8) != 0;
                    fields.bytes(if flags & (4 | 8) != 0 { 8 } else { 0 })?;
                }
                code if skip_setting(code, &mut fields)? => {}
                // Its length is not known, and those that matter come first.
                _ => break,
            }
        }
        Ok(session)
    }
}

/// Returns whether the setting is a known one.
fn skip_setting(code: u8, fields: &mut Cursor) -> Result<bool> {
    let length = match code {
        19 | 20 => 1,
        7 | 8 | 18 => 2,
        13 | 128 => 3,
        3 | 10 => 4,
        9 | 17 | 129 => 8,
        5 | 6 => fields.u8()?.into(),
        11 => fields.prefixed(1).and_then(|_| fields.u8())?.into(),
        12 => {
            let count = usize::from(fields.u8()?);
            let names = fields.rest().split_inclusive(|&byte| byte == 0);
            if count > 16 { 0 } else { names.take(count).map(<[u8]>::len).sum() }
        }
        _ => return Ok(false),
    };
    fields.bytes(length).map(|_| true)
}

/// Whether an `XA PREPARE` event commits in one phase, and its transaction's name as `XA COMMIT` gives it.
pub fn prepared(body: &[u8]) -> Result<(bool, String)> {
    let mut fields = Cursor::new(body);
    let (one_phase, format, lengths) = (fields.u8()? != 0, fields.u32()?, [fields.u32()?, fields.u32()?]);
    let [global, branch] = lengths.map(|length| fields.bytes(length as usize).map(hex::encode));
    Ok((one_phase, format!("x'{}',x'{}',{format}", global?, branch?)))
}

/// MariaDB's compression of an event or a value: flags, the length, and a zlib stream with or without its wrapper.
pub fn inflate(packed: &[u8]) -> Result<Vec<u8>> {
    let mut fields = Cursor::new(packed);
    let flags = fields.u8()?;
    let (length, mut plain) = (big_endian(fields.bytes(usize::from(flags & 7))?), Vec::new());
    let stream: Box<dyn Read> = match flags & 0xf8 {
        0x80 => Box::new(flate2::bufread::ZlibDecoder::new(fields.rest())),
        0x88 => Box::new(flate2::bufread::DeflateDecoder::new(fields.rest())),
        _ => return Err(Error::failure("it is compressed in an unknown way")),
    };
    match stream.take(length.min(LARGEST) + 1).read_to_end(&mut plain) {
        Ok(found) if found as u64 == length => Ok(plain),
        _ => Err(Error::failure("its compressed part is damaged")),
    }
}

/// The events in one of MySQL's compressed transactions, as a stream.
pub fn payload(body: &[u8]) -> Result<Box<dyn Read + '_>> {
    let (mut fields, mut method) = (Cursor::new(body), 0);
    while let field @ 1.. = fields.packed()? {
        let value = fields.counted()?;
        if field == 2 {
            method = Cursor::new(value).packed()?;
        }
    }
    match method {
        0 => {
            Ok(Box::new(zstd::Decoder::with_buffer(fields.rest()).map_err(|cause| Error::failure(cause.to_string()))?))
        }
        255 => Ok(Box::new(fields.rest())),
        _ => Err(Error::failure("it is compressed in an unknown way")),
    }
}
