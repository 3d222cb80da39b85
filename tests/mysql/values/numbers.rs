use fastrand::Rng;

use super::Capture;
use crate::support::{Kind, Server};

#[test]
fn numbers_have_their_documented_forms() {
    for db in Kind::MYSQL_FAMILY.map(Server::shared) {
        let mut capture = Capture::start(&db);
        capture.sql(
            "CREATE TABLE t (id int PRIMARY KEY, flag bool, n int(6) zerofill, y year, d decimal(8,2) zerofill,
                 f float, m float(7,2), g double, b bit(5));
             INSERT INTO t VALUES (1, TRUE, 42, 2155, 12.5, 0.1, 0.1, 0.1, b'101'),
                 (2, -7, 0, 0, 0, 16777217, -12345.678, 1.7976931348623157e308, 0)",
        );
        capture.gives(
            r#"{"t": [
                {"id": 1, "flag": 1, "n": 42, "y": 2155, "d": "12.50", "f": 0.1, "m": 0.1, "g": 0.1, "b": "00101"},
                {"id": 2, "flag": -7, "n": 0, "y": 0, "d": "0.00", "f": 16777216, "m": -12345.68,
                 "g": 1.7976931348623157e308, "b": "00000"}
            ]}"#,
        );
    }
}

#[test]
fn integers_and_bit_strings_of_every_width_are_exact() {
    for db in Kind::MYSQL_FAMILY.map(Server::shared) {
        let (mut capture, mut rng) = (Capture::start(&db), Rng::with_seed(1));
        let widths = [("tinyint", 8), ("smallint", 16), ("mediumint", 24), ("int", 32), ("bigint", 64)];
        let integers = widths.into_iter().flat_map(|(name, bits)| {
            let (signed, unsigned) = ((-1_i128 << (bits - 1), (1 << (bits - 1)) - 1), (0, (1 << bits) - 1));
            [(name.into(), signed), (format!("{name} unsigned"), unsigned), (format!("{name} zerofill"), unsigned)]
        });
        let bit_strings = (1..=64).map(|bits| (format!("bit({bits})"), (0, (1 << bits) - 1)));
        let types: Vec<_> = integers.chain(bit_strings).chain([("year".into(), (1901, 2155))]).collect();
        capture.fill("t", &types, 40, |&(low, high), row| {
            [low, high, 0, 1].get(row).copied().unwrap_or_else(|| rng.i128(low..=high)).to_string()
        });
        capture.gives_what_select_does();
    }
}

#[test]
fn decimals_of_every_precision_keep_all_their_digits() {
    for db in Kind::MYSQL_FAMILY.map(Server::shared) {
        let (mut capture, mut rng) = (Capture::start(&db), Rng::with_seed(2));
        let max_scale = if db.kind() == Kind::Mariadb { 38 } else { 30 };
        // A quarter of the scales, a different one from precision to precision.
        let scales = |precision: usize| {
            (precision / 2 % 4..=precision.min(max_scale)).step_by(4).map(move |scale| (precision, scale))
        };
        let types =
            (1..=65).flat_map(scales).map(|(all, scale)| (format!("decimal({all},{scale})"), (all - scale, scale)));
        for (number, types) in types.collect::<Vec<_>>().chunks(150).enumerate() {
            capture.fill(&format!("t{number}"), types, 12, |&(whole, scale), row| {
                // Runs of zeros matter, since digits are stored in groups of nine.
                let (alphabet, sign) = [("9", ""), ("9", "-"), ("0", "-"), ("0000000001", ""), ("0000000001", "-")]
                    .get(row)
                    .copied()
                    .unwrap_or(("0123456789", if rng.bool() { "-" } else { "" }));
                let whole = if row < 8 { whole } else { rng.usize(..=whole) };
                let mut digits = |count| {
                    (0..count).map(|_| rng.choice(Vec::from_iter(alphabet.chars())).unwrap()).collect::<String>()
                };
                format!("{sign}0{}.{}", digits(whole), digits(scale))
            });
        }
        capture.gives_what_select_does();
    }
}

#[test]
fn floats_are_the_shortest_numbers_that_read_back_equal() {
    for db in Kind::MYSQL_FAMILY.map(Server::shared) {
        let (mut capture, mut rng) = (Capture::start(&db), Rng::with_seed(3));
        let edges =
            [(0.0, 0.0), (f32::MAX, f64::MAX), (f32::MIN_POSITIVE, f64::MIN_POSITIVE), (1e-45, 5e-324), (1e21, 1e21)];
        let random = std::iter::repeat_with(|| (f32::from_bits(rng.u32(..)), f64::from_bits(rng.u64(..))));
        let pairs = edges.into_iter().chain(random).filter(|(single, double)| single.is_finite() && double.is_finite());
        let pairs: Vec<_> = pairs.take(1000).collect();
        capture.sql("CREATE TABLE t (id int PRIMARY KEY, f float, d double)");
        capture.insert("t", pairs.iter().map(|&(single, double)| format!("{:e}, {double:e}", f64::from(single))));
        let rows = (1..).zip(&pairs).map(|(id, (single, double))| {
            let (single, double) = (serde_json::to_string(single).unwrap(), serde_json::to_string(double).unwrap());
            format!(r#"{{"id": {id}, "f": {single}, "d": {double}}}"#)
        });
        capture.gives(&format!(r#"{{"t": [{}]}}"#, rows.collect::<Vec<_>>().join(", ")));
    }
}

#[test]
fn floats_with_a_display_width_give_what_is_stored() {
    for db in Kind::MYSQL_FAMILY.map(Server::shared) {
        let (mut capture, mut rng) = (Capture::start(&db), Rng::with_seed(4));
        let forms = ["", "(5,0)", "(7,2)", "(12,6)", "(40,30)", "(255,10)", " zerofill", "(10,3) zerofill"];
        let types: Vec<_> =
            forms.iter().flat_map(|form| [(format!("float{form}"), ()), (format!("double{form}"), ())]).collect();
        capture.fill("t", &types, 200, |(), _| format!("{:e}", (rng.f64() - 0.3) * 10_f64.powi(rng.i32(-8..20))));
        capture.gives_what_select_does();
    }
}
