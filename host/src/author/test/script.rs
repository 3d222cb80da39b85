//! Which scripted reply a request gets.

use hyper::{Method, Uri};
use wildmatch::WildMatchPattern;

use crate::config::Reply;

/// A `?` is a part of many URLs, so it stands only for itself.
type Glob = WildMatchPattern<'*', '\0'>;

pub struct Script {
    /// Each with the number of requests that it has answered.
    replies: Vec<(Reply, u64)>,
    /// The script was written for another run of the plugin, which made more or fewer requests. So its passing
    /// failures are left out, and no reply is ever used up.
    is_borrowed: bool,
}

impl Script {
    pub fn new(replies: &[Reply], is_borrowed: bool) -> Self {
        Self { replies: replies.iter().map(|reply| (reply.clone(), 0)).collect(), is_borrowed }
    }

    pub fn answer(&mut self, method: &Method, url: &str) -> Option<&Reply> {
        let matching = self.replies.iter().enumerate().filter(|(_, (reply, _))| matches(reply, method, url));
        let mut matching: Vec<_> = matching.collect();
        let is_passing_failure = |reply: &Reply| reply.times.is_some() && reply.status.as_u16() >= 400;
        if self.is_borrowed && !matching.iter().all(|(_, (reply, _))| is_passing_failure(reply)) {
            matching.retain(|(_, (reply, _))| !is_passing_failure(reply));
        }
        let unused = matching.iter().find(|(_, (reply, used))| reply.times.is_none_or(|times| *used < times));
        let index = unused.or(matching.last().filter(|_| self.is_borrowed))?.0;
        let (reply, used) = &mut self.replies[index];
        *used += 1;
        Some(reply)
    }

    /// Why a request got no answer.
    pub fn complaint(&self, method: &Method, url: &str) -> String {
        match self.replies.iter().rfind(|(reply, _)| matches(reply, method, url)) {
            Some((reply, _)) => format!("it sent {method} {url} more often than `times` allows at {}", reply.at.0),
            None => format!(
                "it sent {method} {url}, for which no reply is scripted. Add one to test.toml:\n[[http]]\nmethod = \
                 \"{method}\"\nurl = {url:?}\nstatus = 200"
            ),
        }
    }

    /// The replies whose `times` were not reached.
    pub fn shortfalls(&self) -> Vec<String> {
        let shortfall = |(reply, used): &(Reply, u64)| {
            let times = reply.times.filter(|times| used < times)?;
            Some(format!("{}: this reply has `times = {times}`, and was asked for {used}", reply.at.0))
        };
        self.replies.iter().filter_map(shortfall).collect()
    }
}

/// Without the port that its scheme implies, which only some clients write.
pub fn plain_url(uri: &Uri) -> String {
    let scheme = uri.scheme_str().unwrap_or("https");
    let authority = uri.authority().map_or("", |authority| authority.as_str());
    let host = authority.strip_suffix(if scheme == "http" { ":80" } else { ":443" }).unwrap_or(authority);
    format!("{scheme}://{host}{}", uri.path_and_query().map_or("/", |path| path.as_str()))
}

fn matches(reply: &Reply, method: &Method, url: &str) -> bool {
    let glob = Glob::new(&reply.url);
    reply.method.as_ref().is_none_or(|own| own == method)
        && (glob.matches(url) || glob.matches(url.trim_end_matches('/')))
}
