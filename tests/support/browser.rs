//! Headless Chromium with one tab, driven by its DevTools protocol over a pipe. It ends when the pipe closes.

use std::io::{BufRead, BufReader, Write};
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::Command;

use rustix::process::{Signal, geteuid};
use serde_json::{Value, json};

use super::process::Process;
use super::{PATIENCE, Scratch, eventually, program};

const FLAGS: &str = "--headless --remote-debugging-pipe --disable-gpu --disable-quic --disable-dev-shm-usage \
    --no-first-run --no-proxy-server --disable-background-networking --disable-component-update --disable-sync";

pub struct Browser {
    pipe: BufReader<UnixStream>,
    session: Value,
    calls: u64,
    events: Vec<Value>,
    process: Process,
    profile: Scratch,
}

impl Browser {
    pub fn open(url: &str) -> Self {
        let ((ours, theirs), profile) = (UnixStream::pair().unwrap(), Scratch::default());
        ours.set_read_timeout(Some(PATIENCE)).unwrap();
        let mut command = Command::new("sh");
        command.args(["-c", r#"exec "$@" 3<&0 4>&0 </dev/null >"$HOME/log" 2>&1"#, "sh"]).stdin(OwnedFd::from(theirs));
        command.arg(program("chromium", "chromium")).args(FLAGS.split(' ')).env("HOME", profile.path());
        command.arg(format!("--user-data-dir={}", profile.path().display()));
        command.arg("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1");
        // As root it does not start otherwise.
        command.args(geteuid().is_root().then_some("--no-sandbox"));
        let (process, pipe) = (Process::spawn(&mut command, Signal::KILL), BufReader::new(ours));
        drop(command);

        let mut browser = Self { pipe, session: json!(""), calls: 0, events: Vec::new(), process, profile };
        let tab = browser.call("Target.createTarget", json!({"url": "about:blank"}))["result"]["targetId"].take();
        let mut attached = browser.call("Target.attachToTarget", json!({"targetId": tab, "flatten": true}));
        browser.session = attached["result"]["sessionId"].take();
        for method in ["Runtime.enable", "Log.enable", "Network.enable"] {
            browser.call(method, json!({}));
        }
        browser.call("Page.navigate", json!({"url": url}));
        browser
    }

    fn call(&mut self, method: &str, params: Value) -> Value {
        self.calls += 1;
        let call = json!({"id": self.calls, "sessionId": self.session, "method": method, "params": params});
        self.pipe.get_mut().write_all(format!("{call}\0").as_bytes()).ok();
        loop {
            let mut message = Vec::new();
            self.pipe.read_until(0, &mut message).ok();
            let log = || std::fs::read_to_string(self.profile.join("log")).unwrap();
            assert_eq!(message.pop(), Some(0), "Chromium does not answer {method}:\n{}", log());
            match serde_json::from_slice::<Value>(&message).unwrap() {
                answer if answer["id"] == self.calls => return answer,
                event => self.events.push(event),
            }
        }
    }

    /// The value of an expression in the page; `null` while that loads.
    pub fn evaluate(&mut self, expression: &str) -> Value {
        let mut answer = self.call("Runtime.evaluate", json!({"expression": expression, "returnByValue": true}));
        answer["result"]["result"]["value"].take()
    }

    /// Waits until the visible text of what a selector matches has all of `words`.
    #[track_caller]
    pub fn shows(&mut self, selector: &str, words: &[&str]) {
        let visible = format!("[...document.querySelectorAll({})].filter(it => it.checkVisibility())", json!(selector));
        let mut text = Value::Null;
        let has_all = eventually(|| {
            text = self.evaluate(&format!("{visible}.map(it => it.textContent).join(' | ')"));
            text.as_str().is_some_and(|text| words.iter().all(|word| text.contains(word)))
        });
        assert!(has_all, "{selector} lacks one of {words:?}: {text}\n{:?}", self.complaints());
    }

    /// Exceptions, and what the page's security policy has blocked.
    pub fn complaints(&self) -> Vec<&Value> {
        let is_complaint = |event: &&Value| {
            event["method"] == "Runtime.exceptionThrown" || event["params"]["entry"]["source"] == "security"
        };
        self.events.iter().filter(is_complaint).collect()
    }

    pub fn requested(&self) -> impl Iterator<Item = &str> {
        self.events.iter().filter_map(|event| event["params"]["request"]["url"].as_str())
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        self.pipe.get_ref().shutdown(Shutdown::Both).ok();
        eventually(|| self.process.exit_status().is_some());
    }
}
