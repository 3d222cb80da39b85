use fastrand::Rng;

use super::Capture;
use crate::support::{Kind, Server};

#[test]
fn binary_is_padded_and_char_is_not() {
    for db in Kind::MYSQL_FAMILY.map(Server::shared) {
        let mut capture = Capture::start(&db);
        capture.sql(
            r#"CREATE TABLE t (id int PRIMARY KEY, b binary(4), v varbinary(4), c char(4), w char(255) CHARSET utf32,
                   s varchar(9), p point);
               INSERT INTO t VALUES (1, 'a', 'a\0', ' a  ', '😀 ', '"\\\0\n\t ', POINT(1, 2)),
                   (2, '', '', '', '', '', NULL), (3, 'a  ', 'a  ', 'a\t', 'a\0', x'7f', NULL)"#,
        );
        capture.gives(
            r#"{"t": [
                {"id": 1, "b": "YQAAAA==", "v": "YQA=", "c": " a", "w": "😀", "s": "\"\\\u0000\n\t ",
                 "p": "AAAAAAEBAAAAAAAAAAAA8D8AAAAAAAAAQA=="},
                {"id": 2, "b": "AAAAAA==", "v": "", "c": "", "w": "", "s": "", "p": null},
                {"id": 3, "b": "YSAgAA==", "v": "YSAg", "c": "a\t", "w": "a\u0000", "s": "\u007f", "p": null}
            ]}"#,
        );
    }
}

#[test]
fn strings_and_blobs_are_whole_on_both_sides_of_each_length_prefix() {
    for db in Kind::MYSQL_FAMILY.map(Server::shared) {
        let (mut capture, mut rng) = (Capture::start(&db), Rng::with_seed(5));
        let sized = |name: &str, lengths: &[usize]| {
            Vec::from_iter(lengths.iter().map(|&most| (format!("{name}({most})"), most)))
        };
        let large = |kind: &str| {
            [("tiny", 255), ("", 65535), ("medium", 70000), ("long", 70000)]
                .map(|(size, most)| (format!("{size}{kind}"), most))
        };
        let bytes = [sized("binary", &[0, 1, 16, 255]), sized("varbinary", &[0, 255, 256]), large("blob").into()];
        capture.fill("bytes", &bytes.concat(), 8, |&most, row| {
            let length = [most, 0].get(row).copied().unwrap_or_else(|| rng.usize(..=most.min(300)));
            let bytes = (0..length).map(|_| [0, b' ', rng.u8(..)][rng.usize(..3)]);
            format!("x'{}'", hex::encode(bytes.collect::<Vec<_>>()))
        });

        capture.sql(&format!("ALTER DATABASE {} CHARSET utf8mb4", db.schema()));
        let texts =
            [sized("char", &[0, 1, 63, 64, 128, 192, 255]), sized("varchar", &[63, 64, 5000]), large("text").into()];
        capture.fill("texts", &texts.concat(), 8, |&most, row| {
            let length = [most, 0].get(row).copied().unwrap_or_else(|| rng.usize(..=most.min(300)));
            format!("REPEAT('{}', {length})", ["😀", "a ", "é"][row % 3])
        });
        capture.gives_what_select_does();
    }
}

#[test]
fn geometry_is_its_srid_and_its_wkb() {
    let shapes = [
        ("geometry", "POINT(0 0)"),
        ("point", "POINT(1.5 -2)"),
        ("linestring", "LINESTRING(0 0, 1 1, 2 0.1)"),
        ("polygon", "POLYGON((0 0, 4 0, 4 4, 0 0))"),
        ("multipoint", "MULTIPOINT(0 0, 1 1)"),
        ("multilinestring", "MULTILINESTRING((0 0, 1 1), (2 2, 3 3))"),
        ("multipolygon", "MULTIPOLYGON(((0 0, 1 0, 1 1, 0 0)))"),
        ("geometrycollection", "GEOMETRYCOLLECTION(POINT(1 2), LINESTRING(0 0, 1 1))"),
    ];
    for db in Kind::MYSQL_FAMILY.map(Server::shared) {
        let mut capture = Capture::start(&db);
        let types = shapes.map(|(name, text)| (name.to_owned(), text));
        capture.fill("t", &types, 3, |text, row| format!("ST_GeomFromText('{text}', {})", [0, 4326, 3857][row]));
        capture.gives_what_select_does();
    }
}
