//! A command while it runs, and what it leaves when it has ended.

use std::fs::{self, File};
use std::process::{Command, Stdio};

use rustix::process::Signal;

use super::eventually;
use super::process::{Process, Scratch};

pub struct Run {
    process: Process,
    output: Scratch,
}

impl Run {
    pub fn spawn(command: &mut Command) -> Self {
        Self::spawn_ending_with(command, Signal::KILL)
    }

    /// `last_signal` ends the command if the test does not.
    pub fn spawn_ending_with(command: &mut Command, last_signal: Signal) -> Self {
        let output = Scratch::default();
        let file = |name| File::create(output.join(name)).unwrap();
        command.stdin(Stdio::null()).stdout(file("stdout")).stderr(file("stderr"));
        Self { process: Process::spawn(command, last_signal), output }
    }

    pub fn stdout(&self) -> String {
        self.read("stdout")
    }

    pub fn stderr(&self) -> String {
        self.read("stderr")
    }

    fn read(&self, name: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.output.join(name)).unwrap()).into_owned()
    }

    /// Fails at once, with the log, if the command ends without the condition holding.
    #[track_caller]
    pub fn wait_until(&mut self, what: &str, mut condition: impl FnMut(&Self) -> bool) {
        let (mut ended, mut holds) = (None, false);
        eventually(|| {
            ended = self.process.exit_status();
            holds = condition(self);
            holds || ended.is_some()
        });
        let state = ended.map_or("still running".into(), |status| status.to_string());
        assert!(holds, "gave up waiting until {what} ({state}):\n{}", self.stderr());
    }

    pub fn has_ended(&mut self) -> bool {
        self.process.exit_status().is_some()
    }

    /// Waits for the command to end by itself.
    #[track_caller]
    pub fn wait(mut self) -> Outcome {
        assert!(eventually(|| self.process.exit_status().is_some()), "it never ended:\n{}", self.stderr());
        let code = self.process.exit_status().and_then(|status| status.code());
        let outcome = Outcome { code, stdout: self.stdout(), stderr: self.stderr() };
        // A plugin may panic; the host must not.
        assert!(!outcome.stderr.contains("panicked at host"), "{}", outcome.stderr);
        outcome
    }

    pub fn send(&mut self, signal: Signal) {
        self.process.signal(signal);
    }

    #[track_caller]
    pub fn signal(mut self, signal: Signal) -> Outcome {
        self.send(signal);
        self.wait()
    }

    /// Sends SIGTERM and expects exit 0.
    #[track_caller]
    pub fn stop(mut self) -> Outcome {
        assert_eq!(self.process.exit_status(), None, "it had already ended:\n{}", self.stderr());
        self.signal(Signal::TERM).succeeds()
    }

    /// Sends SIGKILL, and expects that the command had not failed before.
    #[track_caller]
    pub fn kill(self) {
        let outcome = self.signal(Signal::KILL);
        assert!(matches!(outcome.code, None | Some(0)), "it had already failed:\n{}", outcome.stderr);
    }
}

pub struct Outcome {
    /// `None` if a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "\nstdout:\n{:.2000}\nstderr:\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn succeeds(self) -> Self {
        self.exits(0)
    }

    /// Expects this exit status and an `error: …` message that has all of `words`.
    #[track_caller]
    pub fn fails(self, code: i32, words: &[&str]) -> Self {
        let this = self.exits(code);
        let start = if this.stderr.starts_with("error: ") { Some(0) } else { this.stderr.find("\nerror: ") };
        let Some(start) = start else { panic!("no error message in:\n{}", this.stderr) };
        assert_has(&this.stderr[start..], words);
        this
    }

    /// Expects all of `words` on stderr.
    #[track_caller]
    pub fn logs(self, words: &[&str]) -> Self {
        assert_has(&self.stderr, words);
        self
    }

    /// Expects all of `words` on stdout.
    #[track_caller]
    pub fn prints(self, words: &[&str]) -> Self {
        assert_has(&self.stdout, words);
        self
    }

    #[track_caller]
    pub fn never_shows(self, words: &[&str]) -> Self {
        let all = format!("{}{}", self.stdout, self.stderr);
        let shown: Vec<_> = words.iter().filter(|word| all.contains(**word)).collect();
        assert!(shown.is_empty(), "{shown:?} in:\n{all}");
        self
    }
}

#[track_caller]
fn assert_has(text: &str, words: &[&str]) {
    let missing: Vec<_> = words.iter().filter(|word| !text.contains(**word)).collect();
    assert!(missing.is_empty(), "no {missing:?} in:\n{text}");
}
