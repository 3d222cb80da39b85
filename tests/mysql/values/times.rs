use fastrand::Rng;

use super::Capture;
use crate::support::{Kind, Server};

#[test]
fn dates_and_times_have_their_documented_forms() {
    for db in Kind::MYSQL_FAMILY.map(Server::shared) {
        let mut capture = Capture::start(&db);
        capture.sql(
            "CREATE TABLE t (id int PRIMARY KEY, d date, t time(3), dt datetime(6), ts timestamp(2) NULL);
             SET time_zone = '+05:30', sql_mode = 'ALLOW_INVALID_DATES';
             INSERT INTO t VALUES (1, '2026-03-04', '05:06:07.12', '2026-03-04 05:06:07.12', '2026-03-04 10:36:07.12'),
                 (2, '0000-00-00', '-838:59:59', '0000-00-00 00:00:00', '0000-00-00 00:00:00'),
                 (3, '2026-00-00', '-00:00:00.001', '0001-02-31 10:20:30', '1970-01-01 05:30:01')",
        );
        capture.gives(
            r#"{"t": [
                {"id": 1, "d": "2026-03-04", "t": "05:06:07.12", "dt": "2026-03-04T05:06:07.12",
                 "ts": "2026-03-04T05:06:07.12Z"},
                {"id": 2, "d": "0000-00-00", "t": "-838:59:59", "dt": "0000-00-00T00:00:00",
                 "ts": "0000-00-00T00:00:00Z"},
                {"id": 3, "d": "2026-00-00", "t": "-00:00:00.001", "dt": "0001-02-31T10:20:30",
                 "ts": "1970-01-01T00:00:01Z"}
            ]}"#,
        );
    }
}

#[test]
fn dates_and_times_of_every_precision_are_exact() {
    for db in Kind::MYSQL_FAMILY.map(Server::shared) {
        every_precision_is_exact(&db);
    }
}

#[test]
fn mariadbs_older_temporal_formats_are_exact_too() {
    every_precision_is_exact(&Server::with(
        Kind::Mariadb,
        &["mysql56-temporal-format=OFF", "default-time-zone=-03:30"],
    ));
}

fn every_precision_is_exact(db: &Server) {
    let (mut capture, mut rng) = (Capture::start(db), Rng::with_seed(6));
    let precisions = |name| (0..=6).map(move |digits| (format!("{name}({digits})"), (name, digits)));
    let types =
        ["time", "datetime", "timestamp"].into_iter().flat_map(precisions).chain([("date".into(), ("date", 0))]);
    capture.fill("t", &types.collect::<Vec<_>>(), 200, |&(name, digits), row| {
        let edges: &[&str] = match name {
            "time" => &["838:59:58", "-838:59:58", "00:00:00", "-00:00:00", "-00:00:01", "-00:59:59"],
            "timestamp" => &["1970-01-01 00:00:01", "2038-01-19 03:14:07", "2000-02-29 23:59:59"],
            _ => &["0000-00-00 00:00:00", "0001-01-01 00:00:00", "9999-12-31 23:59:59", "2026-00-00 00:00:00"],
        };
        // Each edge comes with each kind of fraction.
        let whole = edges.get(row / 4).map_or_else(|| random_moment(name, &mut rng), |&edge| edge.into());
        let unit = 10_u32.pow(digits);
        let fraction = [0, 1 % unit, unit - 1, rng.u32(..unit)][row % 4];
        format!("'{whole}.{fraction:0width$}'", width = digits as usize)
    });
    capture.gives_what_select_does();
}

fn random_moment(name: &str, rng: &mut Rng) -> String {
    let rest = format!("{:02}:{:02}", rng.u8(..60), rng.u8(..60));
    if name == "time" {
        return format!("{}:{rest}", rng.i16(-837..838));
    }
    let year = if name == "timestamp" { rng.u16(1971..2038) } else { rng.u16(..=9999) };
    format!("{year:04}-{:02}-{:02} {:02}:{rest}", rng.u8(1..=12), rng.u8(1..=28), rng.u8(..24))
}
