//! Dates with or without a time of day, which is taken to be UTC.

const MIDNIGHT: &str = "00:00:00";

pub struct Moment<'a> {
    date: &'a str,
    time: &'a str,
    /// Of a second, without trailing zeros.
    fraction: &'a str,
}

impl<'a> Moment<'a> {
    pub fn split(text: &'a str) -> Self {
        let (date, time) = text.split_once(['T', ' ']).unwrap_or((text, MIDNIGHT));
        let time = time.strip_suffix('Z').unwrap_or(time);
        let (time, fraction) = time.split_once('.').unwrap_or((time, ""));
        Self { date, time, fraction: fraction.trim_end_matches('0') }
    }

    pub fn is_valid(&self) -> bool {
        let (Some([year, month, day]), Some([hour, minute, second])) =
            (fields(self.date, '-', [4, 2, 2]), fields(self.time, ':', [2, 2, 2]))
        else {
            return false;
        };
        let is_leap = year.is_multiple_of(4) && (!year.is_multiple_of(100) || year.is_multiple_of(400));
        let days = match month {
            2 => 28 + u32::from(is_leap),
            4 | 6 | 9 | 11 => 30,
            _ => 31,
        };
        // No source keeps more than microseconds, so no sink is ready for more.
        let is_fraction = self.fraction.len() <= 6 && is_digits(self.fraction);
        (1..=12).contains(&month) && (1..=days).contains(&day) && hour < 24 && minute < 60 && second < 60 && is_fraction
    }

    /// `None` unless it is at midnight.
    pub fn date(&self) -> Option<String> {
        (self.time == MIDNIGHT && self.fraction.is_empty()).then(|| self.date.into())
    }

    pub fn datetime(&self) -> String {
        let Self { date, time, fraction } = self;
        format!("{date}T{time}{}{fraction}", if fraction.is_empty() { "" } else { "." })
    }
}

fn fields(text: &str, separator: char, widths: [usize; 3]) -> Option<[u32; 3]> {
    let mut parts = text.splitn(3, separator);
    let mut field = |width: usize| -> Option<u32> {
        parts.next().filter(|part| part.len() == width && is_digits(part))?.parse().ok()
    };
    Some([field(widths[0])?, field(widths[1])?, field(widths[2])?])
}

fn is_digits(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}
