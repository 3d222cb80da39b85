use super::Capture;
use crate::support::{Kind, Server};

/// `information_schema` shows each of these emoji as `?`.
const MOODS: &str = r"(id int PRIMARY KEY, e enum('😀', '😢', '?', 'it''s', 'a\\b,c', ''), s set('🍎', '🍐', 'é', '?'),
    w enum('😀', 'Ж') CHARSET utf16) COLLATE utf8mb4_bin";

#[test]
fn labels_with_emoji_are_right_whether_made_before_or_after_the_start() {
    for db in Kind::MYSQL_FAMILY.map(Server::shared) {
        db.sql(&format!("CREATE TABLE early {MOODS}"));
        let mut capture = Capture::start(&db);
        capture.sql(&format!("CREATE TABLE late {MOODS}; CREATE TABLE copied LIKE early"));
        for table in ["early", "late", "copied"] {
            capture.insert(
                table,
                ["1, 1, 1", "2, 2, 2", "3, 15, 0", "4, 8, 1", "5, 0, 1", "6, 6, 1", "0, 4, 1"].map(String::from),
            );
        }
        let rows = r#"[
            {"id": 1, "e": "😀", "s": "🍎", "w": "😀"}, {"id": 2, "e": "😢", "s": "🍐", "w": "Ж"},
            {"id": 3, "e": "?", "s": "🍎,🍐,é,?", "w": ""}, {"id": 4, "e": "it's", "s": "?", "w": "😀"},
            {"id": 5, "e": "a\\b,c", "s": "", "w": "😀"}, {"id": 6, "e": "", "s": "🍐,é", "w": "😀"},
            {"id": 7, "e": "", "s": "é", "w": "😀"}
        ]"#;
        capture.gives(&format!(r#"{{"early": {rows}, "late": {rows}, "copied": {rows}}}"#));
    }
}

#[test]
fn enums_and_sets_of_every_stored_width_give_their_labels() {
    for db in Kind::MYSQL_FAMILY.map(Server::shared) {
        let mut capture = Capture::start(&db);
        let sets = [8, 9, 17, 25, 33, 64].map(|count| ("set", count, u64::MAX >> (64 - count)));
        for (kind, count, highest) in sets.into_iter().chain([("enum", 255, 255), ("enum", 300, 300)]) {
            let labels: Vec<_> = (1..=count).map(|number| format!("'l{number}'")).collect();
            capture.sql(&format!("CREATE TABLE {kind}{count} (id int PRIMARY KEY, v {kind}({}))", labels.join(", ")));
            capture.insert(&format!("{kind}{count}"), [1, highest / 2 + 1, highest].map(|number| number.to_string()));
        }
        capture.gives_what_select_does();
    }
}
