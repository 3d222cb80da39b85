//! The thread that owns a producer. It ends, with what is unsent, soon after the plugin lets go of it.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use rdkafka::ClientConfig;
use rdkafka::types::RDKafkaErrorCode as Code;
use rustc_hash::FxHashSet;
use tokio::sync::oneshot;

use super::bindings::tailrace::kafka::client::{Message, Refusal};
use super::fault::{self, Fault};
use super::native::Native;
use super::watch::Watch;
use crate::plugin::budget::Charge;

/// How long the thread goes without looking for errors, and for whether it is still wanted.
const GLANCE: Duration = Duration::from_millis(200);
/// How long a call waits for a cluster that is only slow, and for one that is known to be in trouble.
const PATIENCE: Duration = Duration::from_secs(15);
const SHORT_PATIENCE: Duration = Duration::from_secs(2);
/// A topic that is being created is unknown at first.
const CREATION_PAUSE: Duration = Duration::from_millis(50);

pub type Reply<T> = oneshot::Sender<Result<T, Fault>>;

pub enum Order {
    Partitions(String, Reply<u32>),
    /// Waits for these messages, or for those that are under way.
    Settle(Option<Vec<Message>>, Reply<Option<Refusal>>),
}

pub async fn start(config: ClientConfig, watch: Watch, counted: Charge) -> Result<mpsc::Sender<Order>, Fault> {
    let ((orders, inbox), (reply, started)) = (mpsc::channel(), oneshot::channel());
    let work = move || {
        // It counts as a connection until it is quite gone.
        let _counted = counted;
        match Native::new(&config, watch) {
            Ok(native) => {
                reply.send(Ok(orders)).ok();
                Worker { native, topics: Vec::new(), unqueued: None }.serve(&inbox);
            }
            Err(cause) => drop(reply.send(Err(Fault::lasting(cause)))),
        }
    };
    thread::Builder::new().name("kafka".into()).spawn(work).map_err(Fault::lost)?;
    started.await.map_err(Fault::lost)?
}

struct Worker {
    native: Native,
    /// The topic of each message that is under way.
    topics: Vec<String>,
    /// The first of them that the library did not take, and why. The later ones were not offered.
    unqueued: Option<(usize, Code)>,
}

impl Worker {
    fn serve(mut self, inbox: &mpsc::Receiver<Order>) {
        loop {
            match inbox.recv_timeout(GLANCE) {
                Ok(Order::Partitions(topic, reply)) => {
                    let count = self.partitions(&topic, &reply);
                    reply.send(count).ok();
                }
                Ok(Order::Settle(messages, reply)) => {
                    let outcome = self.settle(messages, &reply);
                    reply.send(outcome).ok();
                }
                Err(RecvTimeoutError::Timeout) => self.native.poll(),
                Err(RecvTimeoutError::Disconnected) => return,
            }
        }
    }

    fn check_alive(&self) -> Result<(), Fault> {
        self.native.poll();
        let fatal = self.native.client().fatal_error().map(|(code, reason)| Fault::given_up(code, &reason));
        self.native.watch().news().end.clone().or(fatal).map_or(Ok(()), Err)
    }

    /// Fails once there is no point in waiting for `what` any longer.
    fn check_patience<T>(&self, what: &str, began: Instant, reply: &Reply<T>) -> Result<(), Fault> {
        self.check_alive()?;
        let (trouble, waited) = (self.native.watch().news().trouble.clone(), began.elapsed());
        match trouble {
            Some(trouble) if waited >= SHORT_PATIENCE => Err(Fault::passing(format!("no {what}: {trouble}"))),
            _ if waited >= PATIENCE || reply.is_closed() => {
                Err(Fault::passing(format!("no {what} within {} s", PATIENCE.as_secs())))
            }
            _ => Ok(()),
        }
    }

    fn partitions(&self, topic: &str, reply: &Reply<u32>) -> Result<u32, Fault> {
        let (began, mut timeout) = (Instant::now(), GLANCE);
        loop {
            let Ok(metadata) = self.native.client().fetch_metadata(Some(topic), timeout) else {
                self.check_patience("answer from a broker", began, reply)?;
                // A late answer is dropped, so a distant broker needs longer. A failure can also come at once.
                timeout = (timeout * 2).min(PATIENCE / 2);
                thread::sleep(CREATION_PAUSE);
                continue;
            };
            // The user learns of all the brokers that need a grant now, not of each when it comes to lead.
            let brokers = metadata.brokers().iter().map(|broker| (broker.host(), broker.port() as u16));
            self.native.watch().admits(brokers);
            self.check_alive()?;
            self.native.watch().news().trouble = None;

            let found = metadata.topics().first();
            let count = found.map_or(0, |found| found.partitions().len());
            let code = found.and_then(|found| found.error()).map_or(Code::UnknownTopicOrPartition, Code::from);
            match code {
                _ if count > 0 => return Ok(count as u32),
                Code::TopicAuthorizationFailed | Code::InvalidTopic | Code::PolicyViolation => {
                    return Err(Fault::given_up(code, &format!("can't use the topic `{topic}`")));
                }
                _ if began.elapsed() < SHORT_PATIENCE => thread::sleep(CREATION_PAUSE),
                Code::UnknownTopicOrPartition => {
                    let advice = "create it, or set `auto.create.topics.enable` on the brokers";
                    return Err(Fault::passing(format!("there is no topic `{topic}`; {advice}")));
                }
                _ => return Err(Fault::passing(format!("the topic `{topic}` is not ready: {code}"))),
            }
        }
    }

    fn settle(
        &mut self,
        messages: Option<Vec<Message>>,
        reply: &Reply<Option<Refusal>>,
    ) -> Result<Option<Refusal>, Fault> {
        self.check_alive()?;
        for (index, message) in messages.into_iter().flatten().enumerate() {
            if self.unqueued.is_none() {
                self.unqueued = self.native.produce(index, &message).err().map(|code| (index, code));
            }
            self.topics.push(message.topic);
        }
        let began = Instant::now();
        while !self.native.flush(GLANCE) {
            self.check_patience("acknowledgement from the brokers", began, reply)?;
        }
        self.check_alive()?;
        let verdict = self.verdict();
        let mut news = self.native.watch().news();
        (news.trouble, news.end) = (None, news.end.take().or_else(|| verdict.as_ref().err().cloned()));
        verdict
    }

    fn verdict(&mut self) -> Result<Option<Refusal>, Fault> {
        let (topics, unqueued) = (std::mem::take(&mut self.topics), self.unqueued.take());
        let mut reports = std::mem::take(&mut self.native.watch().news().reports);
        reports.sort_unstable_by_key(|report| report.index);
        let reason_for = |index: usize, code| {
            let given_up = || Fault::given_up(code, &format!("can't write to the topic `{}`", topics[index]));
            fault::refusal(code).ok_or_else(given_up)
        };
        let (mut reason, mut messages, mut broken) = (None, Vec::new(), FxHashSet::default());
        for report in reports {
            let partition = (&topics[report.index], report.partition);
            if report.code != Code::NoError {
                reason = Some(reason_for(report.index, report.code)?);
                broken.insert(partition);
            }
            if broken.contains(&partition) {
                messages.push(report.index as u32);
            }
        }
        if let Some((index, code)) = unqueued {
            reason = Some(reason_for(index, code)?);
            messages.extend(index as u32..topics.len() as u32);
        }
        Ok(reason.map(|reason| Refusal { messages, reason: reason.into() }))
    }
}
