//! Names and values as SQL that means the same under any setting.

pub fn identifier(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}

/// Text in a character set, or bytes in `binary`.
pub fn literal(charset: &str, bytes: &[u8]) -> String {
    format!("_{charset} x'{}'", hex::encode(bytes))
}

pub fn text(text: &str) -> String {
    literal("utf8mb4", text.as_bytes())
}

pub fn list(items: impl IntoIterator<Item = String>) -> String {
    items.into_iter().collect::<Vec<_>>().join(", ")
}
