//! All text that comes out of a plugin passes through here, and loses its secrets.

use std::io;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll};

use tokio::io::AsyncWrite;
use wasmtime_wasi::cli::{IsTerminal, StdoutStream};
use wasmtime_wasi::p2::{OutputStream, Pollable, StreamResult};

use super::bindings::host::Level;
use super::panic::LastWords;
use super::{Channel, Surroundings};
use crate::throttle::Throttle;

/// The target of a plugin's lines. The log takes them all, since they are chosen here, by the plugin's own level.
pub const PLUGIN_LINES: &str = "plugin";
const LONGEST_MESSAGE: usize = 8192;
const SHORT_SECRET: usize = 4;

#[derive(Clone)]
pub struct Voice {
    plugin: Arc<str>,
    secrets: Arc<[String]>,
    throttle: Arc<Throttle>,
    level: Option<tracing::Level>,
    pub last_words: LastWords,
    /// In a test, these hear it in place of the log.
    pub surroundings: Option<Arc<dyn Surroundings>>,
}

impl Voice {
    pub fn new(plugin: &str, secrets: &[String], throttle: Arc<Throttle>) -> Self {
        // Messages often quote a value with escapes.
        let forms = secrets.iter().flat_map(|secret| [secret.clone(), secret.escape_debug().to_string()]);
        let mut secrets: Vec<String> = forms.filter(|secret| !secret.is_empty()).collect();
        // One can be a part of another.
        secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        let (plugin, secrets, last_words) = (plugin.into(), secrets.into(), LastWords::default());
        Self { plugin, secrets, throttle, level: None, last_words, surroundings: None }
    }

    /// With `None` it goes by the process's level.
    pub fn at_level(self, level: Option<tracing::Level>) -> Self {
        Self { level, ..self }
    }

    pub fn without_secrets(&self, text: &str) -> String {
        self.secrets.iter().fold(text.to_owned(), |text, secret| hide(&text, secret))
    }

    pub fn clean(&self, text: &str) -> String {
        let mut text = self.without_secrets(text);
        text.truncate(text.floor_char_boundary(LONGEST_MESSAGE));
        text.replace(|letter: char| letter.is_control() && !matches!(letter, '\n' | '\t'), "\u{fffd}")
    }

    pub fn log(&self, level: Level, message: &str) {
        let plugin = &*self.plugin;
        macro_rules! emit {
            ($level:ident) => {
                if let Some(surroundings) = &self.surroundings {
                    surroundings.hear(Channel::Log(tracing::Level::$level), message.as_bytes());
                } else if self.level.map_or(tracing::enabled!(tracing::Level::$level), |own| tracing::Level::$level <= own)
                    && self.throttle.admits(plugin)
                {
                    tracing::event!(target: PLUGIN_LINES, tracing::Level::$level, plugin, "{}", self.clean(message));
                }
            };
        }
        match level {
            Level::Trace => emit!(TRACE),
            Level::Debug => emit!(DEBUG),
            Level::Info => emit!(INFO),
            Level::Warn => emit!(WARN),
            Level::Error => emit!(ERROR),
        }
    }

    /// Logs that the plugin tried a server outside this list of its `allow`, and returns the message.
    pub fn deny(&self, place: &str, list: &str) -> String {
        let message = format!("it is not allowed to reach {place}, which `allow.{list}` lacks");
        self.log(Level::Warn, &message);
        message
    }
}

/// A very short secret counts only as a word of its own. Hidden inside every address and number, it would show.
fn hide(text: &str, secret: &str) -> String {
    const MARK: &str = "[secret]";
    if secret.len() >= SHORT_SECRET {
        return text.replace(secret, MARK);
    }
    let is_in_word = |letter: char| letter.is_alphanumeric() || matches!(letter, '.' | '-' | '_');
    let (mut hidden, mut rest) = (String::new(), 0);
    for (at, _) in text.match_indices(secret) {
        let (before, after) = (&text[..at], &text[at + secret.len()..]);
        if !before.ends_with(is_in_word) && !after.starts_with(char::is_alphanumeric) {
            hidden.extend([&text[rest..at], MARK]);
            rest = at + secret.len();
        }
    }
    hidden + &text[rest..]
}

/// Turns what a plugin prints into log lines.
#[derive(Clone)]
pub struct Printed {
    voice: Voice,
    unfinished: Arc<Mutex<Vec<u8>>>,
    is_output: bool,
}

impl Printed {
    pub fn new(voice: &Voice) -> Self {
        Self { voice: voice.clone(), unfinished: Arc::default(), is_output: false }
    }

    /// A test's standard output, which is passed on whole.
    pub fn output(voice: &Voice) -> Self {
        Self { is_output: true, ..Self::new(voice) }
    }

    fn print(&self, bytes: &[u8]) {
        if let Some(surroundings) = self.voice.surroundings.as_ref().filter(|_| self.is_output) {
            return surroundings.hear(Channel::Stdout, bytes);
        }
        let Ok(mut line) = self.unfinished.lock() else { return };
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            // The rest of an overlong line is dropped, since breaking it up could break a secret in two.
            if line.len() < 2 * LONGEST_MESSAGE {
                line.extend_from_slice(piece);
            }
            if piece.ends_with(b"\n") {
                let text = String::from_utf8_lossy(&line);
                if !text.trim().is_empty() && !self.voice.last_words.hear(text.trim_end()) {
                    match &self.voice.surroundings {
                        Some(surroundings) => surroundings.hear(Channel::Stderr, &line),
                        None => self.voice.log(Level::Info, text.trim_end()),
                    }
                }
                line.clear();
            }
        }
    }
}

impl IsTerminal for Printed {
    fn is_terminal(&self) -> bool {
        false
    }
}

impl StdoutStream for Printed {
    fn async_stream(&self) -> Box<dyn AsyncWrite + Send + Sync> {
        Box::new(self.clone())
    }

    /// Unlike the default, this has no queue, so a plugin's last words come before the report of its trap.
    fn p2_stream(&self) -> Box<dyn OutputStream> {
        Box::new(self.clone())
    }
}

#[async_trait::async_trait]
impl Pollable for Printed {
    async fn ready(&mut self) {}
}

impl OutputStream for Printed {
    fn write(&mut self, bytes: bytes::Bytes) -> StreamResult<()> {
        self.print(&bytes);
        Ok(())
    }

    fn flush(&mut self) -> StreamResult<()> {
        Ok(())
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        Ok(LONGEST_MESSAGE)
    }
}

impl AsyncWrite for Printed {
    fn poll_write(self: Pin<&mut Self>, _: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.print(bytes);
        Poll::Ready(Ok(bytes.len()))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}

#[cfg(test)]
mod tests {
    use super::Voice;

    #[test]
    fn a_short_secret_is_hidden_as_a_word_and_a_long_one_anywhere() {
        let voice = Voice::new("p", &["1".into(), "abcd".into()], Default::default());
        assert_eq!(
            voice.clean("127.0.0.1 gave 401 for `1` and xabcdx"),
            "127.0.0.1 gave 401 for `[secret]` and x[secret]x"
        );
    }
}
