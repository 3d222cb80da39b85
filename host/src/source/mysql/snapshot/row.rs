//! From a row of the binary protocol to cells in a batch. That protocol has floats exactly, and spares the server the
//! formatting.

use crate::change::{Batch, Cell, json};
use crate::error::{Error, Result};
use crate::source::mysql::cursor::{Cursor, big_endian, bit};
use crate::source::mysql::schema::Base;
use crate::source::mysql::value::{Codec, Moment, Values, write_bits, write_float, write_integer};

const TINY: u8 = 1;
const SHORT: u8 = 2;
const LONG: u8 = 3;
const FLOAT: u8 = 4;
const DOUBLE: u8 = 5;
const BIG: u8 = 8;
const MEDIUM: u8 = 9;
const YEAR: u8 = 13;

/// Returns whether some text had invalid bytes. `types` are the server's codes.
#[inline]
pub fn read(packet: &[u8], types: &[u8], codecs: &[Codec], batch: &mut Batch) -> Result<bool> {
    let mut fields = Cursor::new(packet);
    let (_, nulls) = (fields.u8()?, fields.bytes((types.len() + 9) / 8)?);
    let mut values = Values::new(&mut batch.data);
    for (at, (&code, codec)) in types.iter().zip(codecs).enumerate() {
        if bit(nulls, at + 2) {
            batch.cells.push(Cell::NULL);
            continue;
        }
        let start = values.data.len();
        write(code, codec, &mut fields, &mut values)?;
        batch.cells.push(Cell::spanning(start..values.data.len()));
    }
    match fields.is_empty() && types.len() == codecs.len() {
        true => Ok(values.lossy),
        false => Err(Error::failure("a row does not have the columns that were asked for")),
    }
}

#[inline]
fn write(code: u8, codec: &Codec, fields: &mut Cursor, values: &mut Values) -> Result<()> {
    let (out, no_number) = (&mut *values.data, || Error::failure("a float is not a number"));
    match (code, &codec.base) {
        (TINY, _) => write_integer(out, fields.bytes(1)?, codec.unsigned),
        (SHORT | YEAR, _) => write_integer(out, fields.bytes(2)?, codec.unsigned),
        (LONG | MEDIUM, _) => write_integer(out, fields.bytes(4)?, codec.unsigned),
        (BIG, _) => write_integer(out, fields.bytes(8)?, codec.unsigned),
        (FLOAT, _) => write_float(out, fields.bytes(4)?).ok_or_else(no_number)?,
        (DOUBLE, _) => write_float(out, fields.bytes(8)?).ok_or_else(no_number)?,

        (_, Base::Date) => datetime(fields.counted()?).write_date(out),
        (_, Base::Datetime) => datetime(fields.counted()?).write_datetime(out),
        (_, Base::Timestamp) => datetime(fields.counted()?).write_timestamp(out),
        (_, Base::Time) => time(fields.counted()?).write_time(out),
        (_, Base::Bit) => write_bits(out, big_endian(fields.counted()?), codec.size),
        (_, Base::Decimal) => {
            let mut text = fields.counted()?;
            while let [b'0', b'0'..=b'9', ..] = text {
                text = &text[1..];
            }
            out.extend_from_slice(text);
        }
        (_, Base::Json) => {
            let start = out.len();
            // MySQL 5.7 leaves some control characters unescaped.
            for letter in String::from_utf8_lossy(fields.counted()?).bytes() {
                match letter {
                    b'\n' => out.extend_from_slice(b"\\n"),
                    ..b' ' => out.extend_from_slice(format!("\\u{letter:04x}").as_bytes()),
                    _ => out.push(letter),
                }
            }
            let length = json::compact(&mut out[start..]);
            out.truncate(start + length);
        }
        _ => codec.write_string(fields.counted()?, values),
    }
    Ok(())
}

/// Trailing fields that are zero are left out.
fn padded<const N: usize>(bytes: &[u8]) -> [u8; N] {
    std::array::from_fn(|at| bytes.get(at).copied().unwrap_or(0))
}

fn datetime(bytes: &[u8]) -> Moment {
    let [low, high, month, day, hour, minute, second, micros @ ..] = padded::<11>(bytes);
    let [month, day, hour, minute, second] = [month, day, hour, minute, second].map(u32::from);
    let (year, micros) = (u16::from_le_bytes([low, high]).into(), u32::from_le_bytes(micros));
    Moment { is_negative: false, year, month, day, hour, minute, second, micros }
}

fn time(bytes: &[u8]) -> Moment {
    let [sign, days, _, _, _, hour, minute, second, micros @ ..] = padded::<12>(bytes);
    let [days, hour, minute, second] = [days, hour, minute, second].map(u32::from);
    let micros = u32::from_le_bytes(micros);
    Moment { is_negative: sign != 0, hour: 24 * days + hour, minute, second, micros, ..Moment::default() }
}
