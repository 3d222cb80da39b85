//! MySQL's geometry as well-known text, spaced as the JTS library does it.

const NAMES: [&str; 7] =
    ["POINT", "LINESTRING", "POLYGON", "MULTIPOINT", "MULTILINESTRING", "MULTIPOLYGON", "GEOMETRYCOLLECTION"];
/// Collections can nest without end, and the stack can't.
const DEEPEST: usize = 32;

/// From an SRID and little-endian WKB. `None` if it is not that.
pub fn from_mysql(value: &[u8]) -> Option<String> {
    let mut reader = Reader { rest: value.get(4..)?, text: String::new() };
    reader.geometry(true, 0)?;
    reader.rest.is_empty().then_some(reader.text)
}

struct Reader<'a> {
    rest: &'a [u8],
    text: String,
}

impl Reader<'_> {
    fn geometry(&mut self, is_named: bool, depth: usize) -> Option<()> {
        (self.take::<1>()? == [1] && depth < DEEPEST).then_some(())?;
        let kind = u32::from_le_bytes(self.take()?) as usize;
        let name = NAMES.get(kind.checked_sub(1)?)?;
        if is_named {
            self.text.push_str(name);
            self.text.push(' ');
        }
        match kind {
            1 => self.items(1, Self::coordinates),
            2 => self.list(Self::coordinates),
            3 => self.list(|reader| reader.list(Self::coordinates)),
            _ => self.list(|reader| reader.geometry(kind == 7, depth + 1)),
        }
    }

    fn list(&mut self, item: impl Fn(&mut Self) -> Option<()>) -> Option<()> {
        let count = u32::from_le_bytes(self.take()?);
        self.items(count, item)
    }

    fn items(&mut self, count: u32, item: impl Fn(&mut Self) -> Option<()>) -> Option<()> {
        for nth in 0..count {
            self.text.push_str(if nth == 0 { "(" } else { ", " });
            item(self)?;
        }
        self.text.push_str(if count == 0 { "EMPTY" } else { ")" });
        Some(())
    }

    fn coordinates(&mut self) -> Option<()> {
        let (x, y) = (f64::from_le_bytes(self.take()?), f64::from_le_bytes(self.take()?));
        self.text.push_str(&format!("{x} {y}"));
        Some(())
    }

    fn take<const N: usize>(&mut self) -> Option<[u8; N]> {
        let (taken, rest) = self.rest.split_first_chunk()?;
        self.rest = rest;
        Some(*taken)
    }
}
