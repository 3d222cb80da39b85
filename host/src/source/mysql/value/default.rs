//! The value that a column gets when an insert leaves it out, where that is the same for every row.
//!
//! A default is kept as it was written. It is used only where its value is plain from that, since a column that is
//! reported as omitted is better than a wrong one.

use super::number::{write_bits, write_float};
use super::{Codec, Values};
use crate::source::mysql::cursor::big_endian;
use crate::source::mysql::schema::{Base, Column, Fallback, Form, Role};

/// `Some(None)` is null.
pub fn constant(column: &Column, codec: &Codec) -> Option<Option<Vec<u8>>> {
    let (form, mut out) = (&column.form, Vec::new());
    let text = match &column.default {
        _ if column.role != Role::Plain => return None,
        Fallback::Implicit => return column.nullable.then_some(None),
        Fallback::Computed => return None,
        Fallback::Bytes(bytes) if form.base == Base::Bit => {
            write_bits(&mut out, big_endian(bytes), form.size());
            return Some(Some(out));
        }
        Fallback::Bytes(bytes)
            if matches!(form.base, Base::Char | Base::Varchar) && (form.is_binary() || bytes.is_ascii()) =>
        {
            let mut values = Values::new(&mut out);
            (form.is_binary() || form.charset.starts_with("utf8")).then(|| codec.write_string(bytes, &mut values))?;
            return Some(Some(out));
        }
        Fallback::Bytes(_) => return None,
        Fallback::Text(text) if text.contains('\u{fffd}') => return None,
        Fallback::Text(text) => text,
        // A number for a label is its index.
        Fallback::Number(text) if !matches!(form.base, Base::Enum | Base::Set) && is_plain_number(text) => text,
        Fallback::Number(text) => Some(text).filter(|_| matches!(form.base, Base::Float | Base::Double))?,
    };
    let is_number = matches!(column.default, Fallback::Number(_));
    match form.base {
        Base::Char | Base::Varchar | Base::Text(_) if form.is_binary() => {
            text.is_ascii().then(|| codec.write_string(text.as_bytes(), &mut Values::new(&mut out)))?;
        }
        Base::Char => out = text.trim_end_matches(' ').into(),
        Base::Varchar => out = text.chars().take(form.size() as usize).collect::<String>().into(),
        Base::Text(_) => out = text.as_str().into(),
        Base::Float if form.length.is_none() => {
            write_float(&mut out, &(text.parse::<f64>().ok()? as f32).to_le_bytes())?
        }
        Base::Double if form.length.is_none() => write_float(&mut out, &text.parse::<f64>().ok()?.to_le_bytes())?,
        Base::Float => write_float(&mut out, &scaled(text, form.scale)?.parse::<f32>().ok()?.to_le_bytes())?,
        Base::Double => write_float(&mut out, &scaled(text, form.scale)?.parse::<f64>().ok()?.to_le_bytes())?,
        Base::Bit => write_bits(&mut out, text.parse().ok().filter(|_| is_number)?, form.size()),
        _ => out = from_text(text, form, &codec.labels)?.into(),
    }
    Some(Some(out))
}

fn from_text(text: &str, form: &Form, labels: &[String]) -> Option<String> {
    let label = |text: &str| {
        let exact = labels.iter().position(|label| label == text);
        exact.or_else(|| labels.iter().position(|label| label.eq_ignore_ascii_case(text)))
    };
    match form.base {
        Base::Integer(_) | Base::Decimal => scaled(text, form.scale),
        Base::Year => Some(text.parse::<u16>().ok().filter(|_| text.len() == 4)?.to_string()),
        Base::Enum => Some(labels[label(text)?].clone()),
        Base::Set => {
            let chosen = text
                .split(',')
                .filter(|_| !text.is_empty())
                .map(label)
                .collect::<Option<std::collections::BTreeSet<_>>>()?;
            Some(chosen.into_iter().map(|at| labels[at].as_str()).collect::<Vec<_>>().join(","))
        }
        Base::Date => date(text.strip_suffix(" 00:00:00").unwrap_or(text)),
        Base::Time => time(text, form),
        Base::Datetime => datetime(text, form),
        // Unless it is zero or from the catalog, it depends on the time zone of the session that declared it.
        Base::Timestamp if text.ends_with('Z') || text.starts_with("0000") => {
            Some(datetime(text.trim_end_matches('Z'), form)? + "Z")
        }
        _ => None,
    }
}

fn is_plain_number(text: &str) -> bool {
    let fraction = text.split_once('.').map_or(0, |(_, fraction)| fraction.len());
    scaled(text, fraction as u32).is_some_and(|plain| plain == text)
}

/// `None` if it would have to be rounded.
fn scaled(text: &str, scale: u32) -> Option<String> {
    let unsigned = text.strip_prefix('-').unwrap_or(text);
    let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
    let (whole, fraction, scale) =
        (whole.trim_start_matches('0'), fraction.trim_end_matches('0'), scale.min(40) as usize);
    let is_exact = fraction.len() <= scale && whole.bytes().chain(fraction.bytes()).all(|byte| byte.is_ascii_digit());
    let sign = if unsigned != text && whole.len() + fraction.len() > 0 { "-" } else { "" };
    is_exact.then(|| format!("{sign}{whole:0>1}{}{fraction:0<scale$}", if scale > 0 { "." } else { "" }))
}

fn three_numbers(text: &str, separators: &[char]) -> Option<[u16; 3]> {
    let number = |part: &str| part.parse().ok().filter(|_| part.bytes().all(|byte| byte.is_ascii_digit()));
    text.split(separators).map(number).collect::<Option<Vec<_>>>()?.try_into().ok()
}

fn date(text: &str) -> Option<String> {
    let [year, month, day] = three_numbers(text, &['-', '/', '.']).filter(|_| text.find(['-', '/', '.']) == Some(4))?;
    Some(format!("{year:04}-{month:02}-{day:02}"))
}

fn time(text: &str, form: &Form) -> Option<String> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    let (fraction, unsigned) = (fraction.trim_end_matches('0'), whole.trim_start_matches('-'));
    let [hour, minute, second] =
        three_numbers(unsigned, &[':']).or_else(|| three_numbers(&format!("{unsigned}:0"), &[':']))?;
    let is_negative = unsigned != whole && ([hour, minute, second] != [0; 3] || !fraction.is_empty());
    let (sign, point) = (if is_negative { "-" } else { "" }, if fraction.is_empty() { "" } else { "." });
    (fraction.len() <= form.size() as usize)
        .then(|| format!("{sign}{hour:02}:{minute:02}:{second:02}{point}{fraction}"))
}

fn datetime(text: &str, form: &Form) -> Option<String> {
    let (day, clock) = text.split_once([' ', 'T']).unwrap_or((text, "0:0:0"));
    Some(format!("{}T{}", date(day)?, time(clock, form)?))
}
