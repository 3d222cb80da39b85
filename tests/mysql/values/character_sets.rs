use std::collections::BTreeMap;

use fastrand::Rng;
use serde_json::{Value, json};

use super::Capture;
use crate::support::{Kind, Server};

#[test]
fn text_in_every_character_set_is_what_the_server_converts_it_to() {
    for db in Kind::MYSQL_FAMILY.map(Server::shared) {
        let (mut capture, mut rng) = (Capture::start(&db), Rng::with_seed(7));
        let (mut expected, mut unmappable) = (BTreeMap::new(), Vec::new());
        let listed = capture.sql(
            "SELECT character_set_name, maxlen FROM information_schema.character_sets
             WHERE character_set_name <> 'binary' ORDER BY 1",
        );
        for (name, longest) in listed.lines().filter_map(|line| line.split_once('\t')) {
            let (table, characters) = (format!("in_{name}"), characters(&mut capture, name, longest != "1", &mut rng));
            assert!(characters.len() >= 128, "{name} has only {characters:?}");
            // Letters stand between characters, where a decoder that takes too many bytes would swallow them.
            let lines: Vec<_> = characters.chunks(32).collect();
            capture.sql(&format!("CREATE TABLE {table} (id int PRIMARY KEY, v varchar(64) CHARSET {name})"));
            capture.insert(
                &table,
                lines.iter().map(|line| {
                    let parts: Vec<_> = line.iter().map(|(bytes, _)| format!("_{name} x'{bytes}'")).collect();
                    format!("CONCAT_WS(CONVERT('z' USING {name}), {})", parts.join(", "))
                }),
            );
            let rows = (1..).zip(lines).map(|(id, line)| {
                let texts: Vec<_> = line.iter().map(|(_, text)| text.as_deref().unwrap_or("\u{fffd}")).collect();
                json!({"id": id, "v": texts.join("z")})
            });
            if characters.iter().any(|(_, text)| text.is_none()) {
                unmappable.push(format!("{}.{table} ", db.schema()));
            }
            expected.insert(table, Value::from_iter(rows));
        }
        let logs = capture.gives(&json!(expected).to_string());
        for log in [logs.snapshot, logs.stream] {
            let is_warned_of =
                |table: &&String| log.lines().any(|line| line.contains(*table) && line.contains("U+FFFD"));
            assert_eq!(Vec::from_iter(unmappable.iter().filter(is_warned_of)), Vec::from_iter(&unmappable), "{log}");
        }
    }
}

/// Characters that a column can hold, in hex, each with the text that the server converts it to, if it can.
fn characters(capture: &mut Capture, name: &str, is_multibyte: bool, rng: &mut Rng) -> Vec<(String, Option<String>)> {
    let mut candidates: Vec<_> = (0..=255).map(|byte| format!("(x'{byte:02x}')")).collect();
    if is_multibyte {
        let blocks = ['\u{80}'..='\u{45f}', '\u{2000}'..='\u{33ff}', '\u{4e00}'..='\u{ffff}', '\u{10000}'..=char::MAX];
        for block in blocks.iter().cycle().take(1200) {
            candidates.push(format!("(_utf32 x'{:08x}')", u32::from(rng.char(block.clone()))));
        }
    }
    // In the older sets, many well-formed sequences have no character, or share one with another sequence.
    if is_multibyte && !name.starts_with('u') || name == "ujis" {
        for _ in 0..1500 {
            let (lead, trail, digits) =
                (rng.u8(0x81..0xff), rng.u8(0x40..0xff), [rng.u8(b'0'..=b'9'), rng.u8(b'0'..=b'9')]);
            let longer = match name {
                "ujis" | "eucjpms" => Some(vec![0x8f, lead, trail]),
                "gb18030" => Some(vec![[lead, rng.u8(0x81..0x85)][rng.usize(..2)], digits[0], trail, digits[1]]),
                _ => None,
            };
            candidates.extend(
                longer.into_iter().chain([vec![lead, trail]]).map(|bytes| format!("(x'{}')", hex::encode(bytes))),
            );
        }
    }
    let found = capture.sql(&format!(
        "CREATE TEMPORARY TABLE sieve (v varchar(1) CHARSET {name});
         INSERT IGNORE INTO sieve VALUES {};
         SELECT DISTINCT HEX(v), HEX(CONVERT(v USING utf8mb4)), HEX(v) = HEX(CONVERT('?' USING {name})) FROM sieve
         WHERE LENGTH(v) > 0 ORDER BY 1;
         DROP TEMPORARY TABLE sieve",
        candidates.join(", ")
    ));
    let character = |line: &str| {
        let [bytes, utf8, is_question_mark] = line.split('\t').collect::<Vec<_>>()[..] else { panic!("{line}") };
        let text = String::from_utf8(hex::decode(utf8).unwrap()).ok();
        (bytes.to_owned(), text.filter(|text| text != "?" || is_question_mark == "1"))
    };
    found.lines().map(character).collect()
}
