//! `tailrace:kafka`: a producer on librdkafka, for the brokers that are granted.
//!
//! Nearly every call of that library can block, so each producer has a thread, which also ends it.

mod fault;
mod native;
mod options;
mod watch;
mod worker;

use std::sync::mpsc;

use rustc_hash::FxHashSet;
use tokio::sync::oneshot;
use wasmtime::component::{HasSelf, Linker, Resource};
use wasmtime::{Result, ensure};

use self::bindings::tailrace::kafka::client::{Host, HostError, HostProducer, Message, Refusal};
use self::fault::{Fault, Outlook};
use self::options::Options;
use self::watch::Watch;
use self::worker::{Order, Reply};
use crate::librdkafka::is_topic_name;
use crate::plugin::budget::Charge;
use crate::plugin::instance::State;

mod bindings {
    wasmtime::component::bindgen!({
        path: "../wit",
        world: "tailrace:kafka/imports@1.0.0",
        imports: { default: async | trappable },
        with: {
            "tailrace:kafka/client.error": super::fault::Fault,
            "tailrace:kafka/client.options": super::options::Options,
            "tailrace:kafka/client.producer": super::Producer,
        },
    });
}

/// About what the library keeps for a topic, a message and a header, beside their own bytes.
const TOPIC_COST: usize = 8 << 10;
const MESSAGE_COST: usize = 512;
const HEADER_COST: usize = 64;

pub fn link(linker: &mut Linker<State>) -> Result<()> {
    bindings::Imports::add_to_linker::<_, HasSelf<_>>(linker, |state| state)
}

pub struct Producer {
    orders: mpsc::Sender<Order>,
    topics: FxHashSet<String>,
    topics_held: Charge,
    /// For the messages that are under way.
    sending: Option<Charge>,
}

impl Producer {
    async fn ask<T>(&mut self, order: impl FnOnce(Reply<T>) -> Order) -> Result<T, Fault> {
        let (reply, answer) = oneshot::channel();
        // An order that can't be given drops its `reply`.
        self.orders.send(order(reply)).ok();
        answer.await.unwrap_or_else(|_| Err(Fault::lost("the producer has ended")))
    }

    async fn settle(&mut self, messages: Option<Vec<Message>>) -> Result<Option<Refusal>, Fault> {
        let outcome = self.ask(|reply| Order::Settle(messages, reply)).await;
        self.sending.take_if(|_| outcome.is_ok());
        outcome
    }
}

fn cost(Message { key, value, headers, .. }: &Message) -> usize {
    let headers = headers.iter().map(|(name, value)| HEADER_COST + name.len() + value.len());
    MESSAGE_COST + key.iter().chain(value).map(Vec::len).chain(headers).sum::<usize>()
}

type Answer<T> = Result<Result<T, Resource<Fault>>>;

impl Host for State {}

impl HostProducer for State {
    async fn open(&mut self, options: Resource<Options>) -> Answer<Resource<Producer>> {
        let options = self.table.get(&options)?;
        let (brokers, config) = (options.brokers.clone(), options.config(&self.trust));
        let mut counted = None;
        for (host, port) in &brokers {
            match self.admit(host, *port)? {
                Ok(charge) => counted = Some(charge),
                Err(denial) => return self.reply(Err(Fault::lasting(denial))),
            }
        }
        let counted = counted.ok_or_else(|| wasmtime::format_err!("a producer needs a broker"))?;
        let watch = Watch::new(self.reachable.clone(), self.voice.clone());
        let started = match config {
            Ok(config) => worker::start(config, watch, counted).await,
            Err(cause) => Err(Fault::lasting(cause)),
        };
        match started {
            Ok(orders) => {
                let topics_held = self.handles.charge(0)?;
                Ok(Ok(self.table.push(Producer {
                    orders,
                    topics: FxHashSet::default(),
                    topics_held,
                    sending: None,
                })?))
            }
            Err(fault) => self.reply(Err(fault)),
        }
    }

    async fn partitions(&mut self, this: Resource<Producer>, topic: String) -> Answer<u32> {
        if !is_topic_name(&topic) {
            return self.reply(Err(Fault::lasting(format!("`{topic:.300}` can't be the name of a topic"))));
        }
        let producer = self.table.get_mut(&this)?;
        if producer.topics.insert(topic.clone()) {
            self.handles.raise(&mut producer.topics_held, TOPIC_COST)?;
        }
        let count = producer.ask(|reply| Order::Partitions(topic, reply)).await;
        self.reply(count)
    }

    async fn send(&mut self, this: Resource<Producer>, messages: Vec<Message>) -> Answer<Option<Refusal>> {
        let (producer, size) = (self.table.get_mut(&this)?, messages.iter().map(cost).sum::<usize>());
        ensure!(producer.sending.is_none(), "it sent messages while earlier ones were under way");
        ensure!(size <= self.most_memory, "it sent more than its `memory` limit at once");
        let is_known = messages.iter().all(|message| producer.topics.contains(&message.topic));
        ensure!(is_known, "it sent a message without asking for its topic's `partitions`");
        producer.sending = Some(self.handles.charge(size)?);
        let outcome = producer.settle(Some(messages)).await;
        self.reply(outcome)
    }

    async fn wait(&mut self, this: Resource<Producer>) -> Answer<Option<Refusal>> {
        let outcome = self.table.get_mut(&this)?.settle(None).await;
        self.reply(outcome)
    }

    async fn drop(&mut self, this: Resource<Producer>) -> Result<()> {
        self.release(this)
    }
}

impl HostError for State {
    async fn message(&mut self, this: Resource<Fault>) -> Result<String> {
        Ok(self.table.get(&this)?.message.clone())
    }

    async fn lasting(&mut self, this: Resource<Fault>) -> Result<bool> {
        Ok(self.table.get(&this)?.outlook == Outlook::Lasting)
    }

    async fn lost(&mut self, this: Resource<Fault>) -> Result<bool> {
        Ok(self.table.get(&this)?.outlook == Outlook::Lost)
    }

    async fn drop(&mut self, this: Resource<Fault>) -> Result<()> {
        self.release(this)
    }
}
