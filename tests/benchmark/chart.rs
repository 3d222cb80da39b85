//! The race as an SVG bar chart. It has no background, and its colours can be read on both white and black.

/// One phase on one database.
pub struct Heat {
    pub title: String,
    pub entries: Vec<Entry>,
}

pub struct Entry {
    pub contender: &'static str,
    /// Rows a second.
    pub rate: f64,
    pub cpu_seconds: f64,
    pub peak_mib: f64,
}

struct Column {
    heading: &'static str,
    value: fn(&Entry) -> f64,
    label: fn(f64) -> String,
}

const COLUMNS: [Column; 3] = [
    Column { heading: "rows a second (more is better)", value: |entry| entry.rate, label: thousands },
    Column {
        heading: "CPU seconds (less is better)",
        value: |entry| entry.cpu_seconds,
        label: |seconds| format!("{seconds:.1}"),
    },
    Column { heading: "peak MiB (less is better)", value: |entry| entry.peak_mib, label: |size| format!("{size:.0}") },
];

const INK: &str = "#737d8a";
const ACCENT: &str = "#2f81f7";
const LINE: usize = 20;
const NAMES_WIDTH: usize = 90;
const COLUMN_WIDTH: usize = 240;
/// The rest of a column is for the bar's label.
const LONGEST_BAR: f64 = 160.0;

/// The bars of a column have one scale, which starts at zero.
pub fn draw(heats: &[Heat]) -> String {
    let left = |index: usize| NAMES_WIDTH + index * COLUMN_WIDTH;
    let (mut body, mut y) = (String::new(), LINE);
    for (index, column) in COLUMNS.iter().enumerate() {
        body += &text(left(index), y, column.heading);
    }
    for heat in heats {
        y += LINE * 3 / 2;
        body += &format!("<g font-weight='600'>\n{}</g>\n", text(0, y, &heat.title));
        for entry in &heat.entries {
            y += LINE;
            let colour = if entry.contender == "tailrace" { ACCENT } else { INK };
            body += &format!("<g fill='{colour}'>\n{}", text(10, y, entry.contender));
            for (index, column) in COLUMNS.iter().enumerate() {
                let most = heats.iter().flat_map(|heat| &heat.entries).map(column.value).fold(0.0, f64::max);
                let (x, value) = (left(index), (column.value)(entry));
                let width = (LONGEST_BAR * value / most).round().max(1.0) as usize;
                body += &format!("<rect x='{x}' y='{}' width='{width}' height='13' rx='2'/>\n", y - 11);
                body += &text(x + width + 6, y, &(column.label)(value));
            }
            body += "</g>\n";
        }
    }
    let (width, height) = (left(COLUMNS.len()), y + LINE / 2);
    format!(
        "<svg xmlns='http://www.w3.org/2000/svg' width='{width}' height='{height}' viewBox='0 0 {width} {height}' \
         role='img' font-family='system-ui, sans-serif' font-size='13' fill='{INK}'>\n\
         <title>The rate, CPU time and peak memory of each contender</title>\n{body}</svg>\n"
    )
}

fn text(x: usize, y: usize, words: &str) -> String {
    format!("<text x='{x}' y='{y}'>{words}</text>\n")
}

/// To the nearest thousand, with commas.
fn thousands(number: f64) -> String {
    match (number / 1000.0).round() as u64 {
        0 => format!("{number:.0}"),
        count @ 1..1000 => format!("{count},000"),
        count => format!("{},{:03},000", count / 1000, count % 1000),
    }
}
