//! What the service says of a URL, without asking more often than need be.

use std::collections::BTreeMap;
use std::rc::Rc;

use tailrace_sdk::http::{Headers, Request, Url};
use tailrace_sdk::{Result, count};

use crate::cache::{self, Cache};
use crate::template;

const LONGEST_BODY: usize = 1 << 20;

#[derive(Clone)]
pub enum Answer {
    Found(Rc<str>),
    Missing,
    /// The reason to reject the row. It has no values.
    Refused(String),
}

pub struct Service {
    headers: Headers,
    cache: Option<Cache>,
    /// The answers of a call that has not succeeded yet, in order. The host repeats a failed call from its first row,
    /// and against a service that fails now and then, asking for all of them again might never get to the last.
    answered: Vec<(String, Answer)>,
    /// How many of them this attempt has used.
    used: usize,
}

impl Service {
    pub fn new(headers: &BTreeMap<String, String>, cache: Option<&cache::Config>) -> Result<Self> {
        let (headers, cache) = (Headers::parse("headers", headers)?, cache.map(Cache::new).transpose()?);
        Ok(Self { headers, cache, answered: Vec::new(), used: 0 })
    }

    pub fn begin_call(&mut self) {
        self.used = 0;
    }

    pub fn finish_call(&mut self) {
        self.answered.clear();
    }

    pub fn get(&mut self, url: String) -> Result<Answer> {
        if self.answered.get(self.used).is_none_or(|(asked, _)| *asked != url) {
            self.answered.truncate(self.used);
            let answer = self.recall_or_ask(&url)?;
            self.answered.push((url, answer));
        }
        let answer = self.answered[self.used].1.clone();
        self.used += 1;
        Ok(answer)
    }

    fn recall_or_ask(&mut self, url: &str) -> Result<Answer> {
        if let Some(answer) = self.cache.as_mut().and_then(|cache| cache.get(url)) {
            count("cache_hits", 1);
            return Ok(answer);
        }
        let answer = match template::check(url) {
            Ok(url) => self.ask(&url)?,
            Err(reason) => Answer::Refused(reason.into()),
        };
        if let Some(cache) = &mut self.cache {
            cache.put(url, &answer);
        }
        Ok(answer)
    }

    fn ask(&self, url: &Url) -> Result<Answer> {
        count("requests", 1);
        let response = Request::get(url, self.headers.clone()).send()?;
        Ok(match response.status() {
            200..300 => match response.body(LONGEST_BODY)?.map(String::from_utf8) {
                Some(Ok(text)) => Answer::Found(text.into()),
                Some(Err(_)) => Answer::Refused(format!("the answer from {} is not UTF-8", url.place())),
                None => Answer::Refused(format!("the answer from {} is over 1 MiB", url.place())),
            },
            404 => Answer::Missing,
            400 | 410 | 414 | 422 => Answer::Refused(response.to_string()),
            _ => return Err(response.failure()),
        })
    }
}
