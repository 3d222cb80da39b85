use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use crate::Value;

impl Value {
    /// The value as text, with bytes in base64. `None` if it is null or absent.
    pub fn into_text(self) -> Option<String> {
        match self {
            Self::Absent | Self::Null => None,
            Self::Boolean(truth) => Some(truth.to_string()),
            Self::Integer(number) => Some(number.to_string()),
            Self::Unsigned(number) => Some(number.to_string()),
            Self::Float(number) => Some(number.to_string().replace("inf", "Infinity")),
            Self::Decimal(text) | Self::Text(text) | Self::Json(text) => Some(text),
            Self::Bytes(bytes) => Some(STANDARD.encode(bytes)),
        }
    }
}
