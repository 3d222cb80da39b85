//! Global transaction ids, in both flavours.

use std::collections::BTreeMap;
use std::fmt::{self, Write};
use std::str::FromStr;

use crate::error::{Error, Result};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Gtid {
    /// `source` is a server's UUID, with `:` and a tag where there is one.
    Mysql {
        source: String,
        number: u64,
    },
    Mariadb {
        domain: u32,
        server: u32,
        number: u64,
    },
}

impl Gtid {
    pub fn parse(text: &str) -> Option<Self> {
        if let Some((source, number)) = text.rsplit_once(':') {
            return Some(Self::Mysql {
                source: source.get(..36).and(Some(source.into()))?,
                number: number.parse().ok()?,
            });
        }
        let [domain, server, number] = text.split('-').collect::<Vec<_>>()[..] else { return None };
        Some(Self::Mariadb { domain: domain.parse().ok()?, server: server.parse().ok()?, number: number.parse().ok()? })
    }
}

impl fmt::Display for Gtid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Mysql { source, number } => write!(f, "{source}:{number}"),
            Self::Mariadb { domain, server, number } => write!(f, "{domain}-{server}-{number}"),
        }
    }
}

/// The transactions that have been executed. Only one of its parts is used.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct GtidSet {
    /// MySQL's: for each source, the first and last numbers of its runs, in order and apart.
    runs: BTreeMap<String, Vec<(u64, u64)>>,
    /// MariaDB's: for each domain, the server and the number of its last transaction.
    domains: BTreeMap<u32, (u32, u64)>,
}

impl GtidSet {
    pub fn is_empty(&self) -> bool {
        self.runs.is_empty() && self.domains.is_empty()
    }

    pub fn add(&mut self, gtid: &Gtid) {
        match *gtid {
            Gtid::Mysql { ref source, number } => self.add_run(source, (number, number)),
            Gtid::Mariadb { domain, server, number } => drop(self.domains.insert(domain, (server, number))),
        }
    }

    pub fn contains(&self, gtid: &Gtid) -> bool {
        match *gtid {
            Gtid::Mysql { ref source, number } => self
                .runs
                .get(source)
                .is_some_and(|runs| runs.iter().any(|&(first, last)| (first..=last).contains(&number))),
            Gtid::Mariadb { domain, number, .. } => self.domains.get(&domain).is_some_and(|last| number <= last.1),
        }
    }

    /// What is in this set and not in the other. For MariaDB, the last transaction of each domain that is ahead.
    pub fn without(&self, other: &Self) -> Self {
        let mut rest = Self::default();
        for (source, runs) in &self.runs {
            for &(mut first, last) in runs {
                for &(from, to) in other.runs.get(source).into_iter().flatten().filter(|(from, _)| *from <= last) {
                    if first < from {
                        rest.add_run(source, (first, from - 1));
                    }
                    first = first.max(to.saturating_add(1));
                }
                if first <= last {
                    rest.add_run(source, (first, last));
                }
            }
        }
        let is_ahead = |(domain, last): &(u32, (u32, u64))| other.domains.get(domain).is_none_or(|own| own.1 < last.1);
        rest.domains = self.domains.clone().into_iter().filter(is_ahead).collect();
        rest
    }

    /// Whether a MariaDB log that goes on from `seen` with this transaction is another history than this set's. Its
    /// numbers alone do not tell, since a replica that takes over uses them again.
    pub fn diverges(&self, seen: &Self, next: &Gtid) -> bool {
        let &Gtid::Mariadb { domain, server, number } = next else { return false };
        self.domains.get(&domain).is_some_and(|last| {
            number >= last.1 && *last != (server, number) && seen.domains.get(&domain) != Some(last)
        })
    }

    /// Each of MySQL's sources with its runs, as `SOURCE:1-5:7`.
    pub fn sources(&self) -> impl Iterator<Item = String> {
        let alone = |(source, runs): (&String, &Vec<_>)| Self {
            runs: [(source.clone(), runs.clone())].into(),
            ..Self::default()
        };
        self.runs.iter().map(move |entry| alone(entry).to_string())
    }

    fn add_run(&mut self, source: &str, (first, last): (u64, u64)) {
        let Some(runs) = self.runs.get_mut(source) else {
            return drop(self.runs.insert(source.into(), vec![(first, last)]));
        };
        let from = runs.partition_point(|run| run.1.saturating_add(1) < first);
        let to = runs.partition_point(|run| run.0 <= last.saturating_add(1));
        let joined = runs[from..to].iter().fold((first, last), |all, run| (all.0.min(run.0), all.1.max(run.1)));
        runs.splice(from..to, [joined]);
    }

    fn add_text(&mut self, item: &str) -> Option<()> {
        let Some((uuid, rest)) = item.split_once(':') else { return Gtid::parse(item).map(|gtid| self.add(&gtid)) };
        let mut source = uuid_text(hex::decode(uuid.replace('-', "")).ok()?.try_into().ok()?);
        for part in rest.split(':').map(str::trim) {
            if part.starts_with(|first: char| first.is_ascii_digit()) {
                let (first, last) = part.split_once('-').unwrap_or((part, part));
                let run = Some((first.parse().ok()?, last.parse().ok()?)).filter(|(first, last)| first <= last)?;
                self.add_run(&source, run);
            } else {
                source = format!("{}:{}", &source[..36], part.to_lowercase());
            }
        }
        Some(())
    }
}

pub fn uuid_text(uuid: [u8; 16]) -> String {
    let mut text = [b'-'; 36];
    for (byte, at) in uuid.into_iter().zip([0, 2, 4, 6, 9, 11, 14, 16, 19, 21, 24, 26, 28, 30, 32, 34]) {
        [text[at], text[at + 1]] = [byte >> 4, byte & 15].map(|digit| b"0123456789abcdef"[usize::from(digit)]);
    }
    String::from_utf8_lossy(&text).into()
}

impl FromStr for GtidSet {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let mut set = Self::default();
        for item in text.split(',').map(str::trim).filter(|item| !item.is_empty()) {
            set.add_text(item).ok_or_else(|| Error::failure(format!("`{item}` is no set of GTIDs")))?;
        }
        Ok(set)
    }
}

/// As the server prints it, on one line.
impl fmt::Display for GtidSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (mut previous, mut digits) = (None, itoa::Buffer::new());
        for (source, runs) in &self.runs {
            let (uuid, tag) = source.split_at(36);
            match previous.replace(uuid) {
                Some(previous) if previous == uuid => f.write_str(tag)?,
                Some(_) => write!(f, ",{source}")?,
                None => f.write_str(source)?,
            }
            for &(first, last) in runs {
                f.write_char(':').and_then(|()| f.write_str(digits.format(first)))?;
                if last > first {
                    f.write_char('-').and_then(|()| f.write_str(digits.format(last)))?;
                }
            }
        }
        for (nth, (domain, (server, number))) in self.domains.iter().enumerate() {
            write!(f, "{}{domain}-{server}-{number}", if nth > 0 { "," } else { "" })?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    const UUID: &str = "3e11fa47-71ca-11e1-9e33-c80aa9429562";

    #[test]
    fn a_set_prints_as_the_server_prints_it() {
        for (text, printed) in [
            (format!("{UUID}:7:1-5,\n{UUID}:Batch:2:6"), format!("{UUID}:1-5:7:batch:2:6")),
            ("1-2-30, 0-1-7".into(), "0-1-7,1-2-30".into()),
            (String::new(), String::new()),
        ] {
            assert_eq!(text.parse::<GtidSet>().unwrap().to_string(), printed);
        }
    }

    #[test]
    fn runs_behave_as_sets_of_numbers() {
        let gtid = |number| Gtid::Mysql { source: UUID.into(), number };
        for seed in 0..500 {
            let mut dice = fastrand::Rng::with_seed(seed);
            let [(one, numbers), (other, taken)] = [(); 2].map(|()| {
                let numbers: Vec<u64> = (0..dice.usize(..25)).map(|_| dice.u64(1..30)).collect();
                let mut set = GtidSet::default();
                numbers.iter().for_each(|&number| set.add(&gtid(number)));
                (set, BTreeSet::from_iter(numbers))
            });
            let rest: GtidSet = one.without(&other).to_string().parse().unwrap();
            assert_eq!(
                (0..32).filter(|&number| rest.contains(&gtid(number))).collect::<BTreeSet<_>>(),
                &numbers - &taken
            );
        }
    }
}
