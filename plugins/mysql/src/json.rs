//! A JSON document as an expression that keeps its numbers.
//!
//! MySQL's parser makes a double of any number but an integer, and not always the nearest. A document with such a
//! number is put together by functions, which take decimals and doubles as they are.

use serde_json::value::RawValue;
use tailrace_copy::Precision;

use crate::sql::Statement;

const DEEPEST: usize = 100;
const INVALID: &str = "is not valid JSON";

pub fn write(out: &mut Statement, document: &[u8]) -> Result<(), &'static str> {
    let text = str::from_utf8(document).map_err(|_| INVALID)?;
    if tokens(text).all(|token| !is_number(token) || is_parsed_exactly(token)) {
        out.push("CAST(").quote(document).push(" AS JSON)");
        return Ok(());
    }
    // What follows puts tokens in the statement, so they must be what they seem.
    serde_json::from_str::<&RawValue>(text).map_err(|_| INVALID)?;
    let mut depth = 0;
    out.push("CAST(");
    for token in tokens(text) {
        match token {
            "[" | "{" if depth == DEEPEST => return Err("is nested too deeply"),
            "[" | "{" => {
                depth += 1;
                out.push(if token == "[" { "JSON_ARRAY(" } else { "JSON_OBJECT(" });
            }
            "]" | "}" => {
                depth -= 1;
                out.push(")");
            }
            "," | ":" => _ = out.push(","),
            "true" | "false" | "null" => _ = out.push(token),
            _ if is_number(token) => number(out, token)?,
            _ if token.contains('\\') => {
                out.quote(serde_json::from_str::<String>(token).map_err(|_| INVALID)?.as_bytes());
            }
            _ => _ = out.quote(token.trim_matches('"').as_bytes()),
        }
    }
    out.push(" AS JSON)");
    Ok(())
}

fn tokens(mut rest: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        rest = rest.trim_ascii_start();
        let bytes = rest.as_bytes();
        let length = match bytes.first()? {
            b'[' | b']' | b'{' | b'}' | b',' | b':' => 1,
            b'"' => {
                let mut at = 1;
                loop {
                    at += memchr::memchr2(b'"', b'\\', bytes.get(at..)?)?;
                    if bytes[at] == b'"' {
                        break at + 1;
                    }
                    at += 2;
                }
            }
            _ => bytes.iter().position(|byte| b",]} \t\r\n".contains(byte)).unwrap_or(bytes.len()),
        };
        let token;
        (token, rest) = rest.split_at_checked(length)?;
        Some(token)
    })
}

fn is_number(token: &str) -> bool {
    token.starts_with(|first: char| first == '-' || first.is_ascii_digit())
}

/// As in `12.50`, which a double would print otherwise.
fn has_scale(number: &str) -> bool {
    number.contains('.') && number.ends_with('0') && !number.ends_with(".0")
}

fn is_parsed_exactly(number: &str) -> bool {
    match number.contains('.') {
        true => number.len() <= 16 && !number.contains(['e', 'E']) && !has_scale(number),
        false => number.parse::<i64>().is_ok() || number.parse::<u64>().is_ok(),
    }
}

fn number(out: &mut Statement, number: &str) -> Result<(), &'static str> {
    let (whole, fraction) = number.trim_start_matches('-').split_once('.').unwrap_or((number, ""));
    let is_decimal = !number.contains(['e', 'E']) && whole.len() + fraction.len() <= 65 && fraction.len() <= 30;
    match number.parse::<f64>().ok().filter(|double| double.is_finite() && Precision::is_double(number)) {
        double if is_decimal && (double.is_none() || fraction.is_empty() || has_scale(number)) => _ = out.push(number),
        Some(double) => out.format(format_args!("{double:e}")),
        None => return Err("has a number that would be rounded"),
    }
    Ok(())
}
