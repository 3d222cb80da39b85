//! One spelling for each value, since the copy may be in another kind of database. Text that is no value of its kind
//! stays as it is, and so equals only itself.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::de::IgnoredAny;
use sha2::{Digest, Sha256};

use crate::change::Kind;

/// Adds a value to a digest, so that no run of values reads as another.
pub fn add(digest: &mut Sha256, kind: Kind, value: Option<&[u8]>) {
    match value.map(|value| (respell(kind, value), value)) {
        None => digest.update([0_u8]),
        Some((Some(spelling), _)) => add_part(digest, 1, &spelling),
        Some((None, raw)) => add_part(digest, 2, raw),
    }
}

fn add_part(digest: &mut Sha256, tag: u8, bytes: &[u8]) {
    digest.update([tag]);
    digest.update((bytes.len() as u64).to_le_bytes());
    digest.update(bytes);
}

pub fn truth(text: &str) -> Option<bool> {
    match text {
        "true" | "t" | "1" => Some(true),
        "false" | "f" | "0" => Some(false),
        _ => None,
    }
}

fn respell(kind: Kind, value: &[u8]) -> Option<Vec<u8>> {
    let text = || str::from_utf8(value).ok();
    // Adding zero takes the sign off a zero.
    let spelling = match kind {
        Kind::Text | Kind::Bytes | Kind::Date | Kind::Interval | Kind::Bits => return None,
        Kind::Json | Kind::Array => return json(text()?),
        Kind::Boolean => truth(text()?)?.to_string(),
        Kind::Integer | Kind::Unsigned | Kind::Decimal => match text()? {
            "true" => number("1")?,
            "false" => number("0")?,
            text => number(text)?,
        },
        Kind::Float32 => format!("{:e}", text()?.parse::<f32>().ok()? + 0.0),
        Kind::Float64 => format!("{:e}", text()?.parse::<f64>().ok()? + 0.0),
        Kind::Time | Kind::Datetime | Kind::Timestamp => moment(text()?),
        Kind::Uuid => text()?.to_ascii_lowercase(),
    };
    Some(spelling.into_bytes())
}

/// Its digits without zeros at either end, and their exponent.
fn number(text: &str) -> Option<String> {
    let (sign, unsigned) = text.strip_prefix('-').map_or(("", text), |rest| ("-", rest));
    let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let (digits, exponent) = ([whole, fraction].concat(), i128::from(exponent.parse::<i64>().ok()?));
    if digits.is_empty() || !digits.bytes().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    let leading = digits.trim_end_matches('0');
    let exponent = exponent + (digits.len() - leading.len()) as i128 - fraction.len() as i128;
    Some(match leading.trim_start_matches('0') {
        "" => "0".into(),
        significant => format!("{sign}{significant}e{exponent}"),
    })
}

fn moment(text: &str) -> String {
    let text = text.strip_suffix('Z').unwrap_or(text);
    let text = if text.contains('.') { text.trim_end_matches('0').trim_end_matches('.') } else { text };
    text.replacen(' ', "T", 1)
}

/// A container whose end is still to come.
enum Open {
    Array(Sha256),
    /// With the name that awaits its value. Of two members with one name the last counts, as in both databases.
    Object(BTreeMap<Vec<u8>, Vec<u8>>, Option<Vec<u8>>),
}

impl Open {
    fn close(self) -> Vec<u8> {
        let (tag, digest) = match self {
            Self::Array(digest) => (b'[', digest),
            Self::Object(members, _) => {
                let mut digest = Sha256::new();
                for (name, value) in &members {
                    add_part(&mut digest, 0, name);
                    add_part(&mut digest, 0, value);
                }
                (b'{', digest)
            }
        };
        tagged(tag, &digest.finalize())
    }
}

fn tagged(tag: u8, bytes: &[u8]) -> Vec<u8> {
    [&[tag][..], bytes].concat()
}

/// Neither this nor the check before it recurses, so a document may be as deep as it likes.
fn json(text: &str) -> Option<Vec<u8>> {
    serde_json::from_str::<IgnoredAny>(text).ok()?;
    let (mut open, mut rest) = (Vec::new(), text);
    loop {
        rest = rest.trim_start_matches([' ', '\t', '\r', '\n', ',', ':']);
        let (token, after) = rest.split_at_checked(token_length(rest.as_bytes())?)?;
        rest = after;
        let value = match token {
            "[" => {
                open.push(Open::Array(Sha256::new()));
                continue;
            }
            "{" => {
                open.push(Open::Object(BTreeMap::new(), None));
                continue;
            }
            "]" | "}" => open.pop()?.close(),
            _ => scalar(token),
        };
        match open.last_mut() {
            None => return Some(value),
            Some(Open::Array(digest)) => add_part(digest, 0, &value),
            Some(Open::Object(members, awaiting)) => match awaiting.take() {
                Some(name) => drop(members.insert(name, value)),
                None => *awaiting = Some(value),
            },
        }
    }
}

fn token_length(text: &[u8]) -> Option<usize> {
    match text.first()? {
        b'[' | b']' | b'{' | b'}' => Some(1),
        b'"' => {
            let mut at = 1;
            loop {
                at += memchr::memchr2(b'"', b'\\', text.get(at..)?)?;
                if text[at] == b'"' {
                    return Some(at + 1);
                }
                at += 2;
            }
        }
        _ => Some(text.iter().position(|byte| b",]} \t\r\n".contains(byte)).unwrap_or(text.len())),
    }
}

fn scalar(token: &str) -> Vec<u8> {
    let (tag, spelling) = match token.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
        Some(inner) if !inner.contains('\\') => (b'"', Some(Cow::Borrowed(inner))),
        Some(_) => (b'"', serde_json::from_str::<String>(token).ok().map(Cow::Owned)),
        None => (b'#', number(token).map(Cow::Owned)),
    };
    spelling.map_or_else(|| tagged(b'=', token.as_bytes()), |spelling| tagged(tag, spelling.as_bytes()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn digest(kind: Kind, text: &str) -> Vec<u8> {
        let mut digest = Sha256::new();
        add(&mut digest, kind, Some(text.as_bytes()));
        digest.finalize().to_vec()
    }

    #[test]
    fn values_are_equal_however_they_are_spelt_and_only_then() {
        for (kind, one, same, other) in [
            (Kind::Boolean, "true", "1", "2"),
            (Kind::Integer, "100", "100.00", "10"),
            (Kind::Decimal, "-12.5", "-012.500", "12.5"),
            (Kind::Decimal, "0", "-0.00", "NaN"),
            (Kind::Float32, "0.1", "0.10000000149011612", "0.1000001"),
            (Kind::Float64, "1e21", "1000000000000000000000", "1000000000000000200000"),
            (Kind::Float64, "0", "-0", "zero"),
            (Kind::Time, "10:00:00", "10:00:00.000", "10:00:00.001"),
            (Kind::Timestamp, "2026-03-04T05:06:10.12Z", "2026-03-04 05:06:10.120000", "2026-03-04T05:06:10.012Z"),
            (Kind::Text, "a", "a", "a "),
            (Kind::Json, r#"{"b":[1.0,"é\""],"a":0,"a":null}"#, r#"{ "a": null, "b": [1e0, "\u00e9\""] }"#, "{"),
            (Kind::Json, "9007199254740993", "9007199254740993.0", "9007199254740992"),
            (Kind::Json, "1e400", "10E+399", r#""1e400""#),
            (Kind::Json, r#"{"a":"b"}"#, r#"{"a" : "b"}"#, r#"{"b":"a"}"#),
            (Kind::Array, "[[1],[2]]", "[ [1], [2] ]", "[[1,2],[]]"),
        ] {
            assert_eq!(digest(kind, one), digest(kind, same), "{one} and {same}");
            assert_ne!(digest(kind, one), digest(kind, other), "{one} and {other}");
        }
    }

    #[test]
    fn a_deep_document_takes_no_stack() {
        let deep = |inner: &str| digest(Kind::Json, &["[".repeat(50_000), inner.into(), "]".repeat(50_000)].concat());
        assert_eq!(deep("1"), deep("1.0"));
    }
}
