//! Sends messages in rounds, one round at a time.
//!
//! A round is so small that each partition's share of it is one record batch, which a broker stores or refuses whole.
//! So nothing passes a refused message. What is refused goes again by halves, in order, until the one at fault is
//! alone. The producer outlives an outage, and so can send a round again without repeating it.

use std::rc::Rc;
use std::time::{Duration, Instant};

use tailrace_sdk::kafka::{Error, Message, Producer, Refusal};
use tailrace_sdk::{Batch, Failure, Op, Result};

/// What a topic takes by default, even if some take more.
const LARGEST_ROUND: usize = 1 << 20;
/// The most that the protocol adds to a round, and to each message and header.
const ROUND_FRAME: usize = 1024;
const FRAME: usize = 32;
/// A long search goes on in another call. One that met `timeout` would lose what it has settled.
const LONGEST_CALL: Duration = Duration::from_secs(20);

/// The change that a message was made from.
#[derive(Clone)]
pub struct Origin {
    batch: Rc<Batch>,
    index: u32,
    /// The message goes only once all earlier ones are stored.
    pub waits: bool,
    /// It goes even if its change is rejected.
    is_needed: bool,
}

impl Origin {
    pub fn new(batch: &Rc<Batch>, index: u32) -> Self {
        Self { batch: batch.clone(), index, waits: false, is_needed: false }
    }

    pub fn needed(self) -> Self {
        Self { is_needed: true, ..self }
    }
}

pub struct Queue {
    room: usize,
    messages: Vec<Message>,
    /// One for each message.
    origins: Vec<Origin>,
    /// How many of the first messages the producer has.
    under_way: usize,
    /// The lengths of the halves that are still to go, the nearest last.
    halves: Vec<usize>,
}

pub fn failure(error: Error) -> Failure {
    match error.message() {
        message if error.lasting() => Failure::Fatal(message),
        message if error.lost() => Failure::BufferLost(message),
        message => Failure::Retry { message, delay: None },
    }
}

fn size(Message { key, value, headers, .. }: &Message) -> usize {
    let headers = headers.iter().map(|(name, value)| FRAME + name.len() + value.len());
    FRAME + key.iter().chain(value).map(Vec::len).chain(headers).sum::<usize>()
}

impl Queue {
    pub fn new(max_message_bytes: usize) -> Self {
        let room = max_message_bytes.min(LARGEST_ROUND).saturating_sub(ROUND_FRAME);
        Self { room, messages: Vec::new(), origins: Vec::new(), under_way: 0, halves: Vec::new() }
    }

    pub fn push(&mut self, message: Message, origin: Origin) {
        self.messages.push(message);
        self.origins.push(origin);
    }

    /// Sends all but a last round that has room left, or with `all` that too. After a retry it goes on where it was.
    pub fn send(&mut self, producer: &Producer, all: bool) -> Result<()> {
        let began = Instant::now();
        while !self.messages.is_empty() {
            let outcome = if self.under_way > 0 {
                producer.wait()
            } else {
                let fitting = self.fitting();
                if !all && fitting == self.messages.len() {
                    break;
                }
                self.under_way = self.halves.pop().unwrap_or(fitting).clamp(1, fitting.max(1));
                producer.send(&self.messages[..self.under_way])
            };
            self.settle(outcome.map_err(failure)?);
            if !self.halves.is_empty() && began.elapsed() > LONGEST_CALL {
                let message = "it is still looking for the messages that the broker refuses".into();
                return Err(Failure::Retry { message, delay: Some(Duration::ZERO) });
            }
        }
        if self.messages.is_empty() {
            self.halves.clear();
        }
        Ok(())
    }

    /// How many of the first messages fit in a round.
    fn fitting(&self) -> usize {
        let left = self.messages.iter().scan(self.room, |room, message| {
            *room = room.checked_sub(size(message))?;
            Some(())
        });
        let before_wait = self.origins.iter().enumerate().take_while(|(index, origin)| *index == 0 || !origin.waits);
        left.zip(before_wait).count()
    }

    fn settle(&mut self, refusal: Option<Refusal>) {
        let mut stays = vec![true; self.messages.len()];
        stays[..std::mem::take(&mut self.under_way)].fill(false);
        match refusal {
            None => {}
            Some(Refusal { messages, reason }) if messages.len() == 1 => {
                let culprit = messages[0] as usize;
                self.reject(culprit, &reason);
                // The rest of its change goes with it, such as a delete's tombstone.
                let Origin { batch, index, .. } = &self.origins[culprit];
                for (stays, other) in stays.iter_mut().zip(&self.origins) {
                    *stays &= other.is_needed || other.index != *index || !Rc::ptr_eq(&other.batch, batch);
                }
            }
            Some(Refusal { messages, .. }) => {
                self.halves.extend([messages.len().div_ceil(2), messages.len() / 2]);
                for index in messages {
                    stays[index as usize] = true;
                }
            }
        }
        retain(&mut self.messages, &stays);
        retain(&mut self.origins, &stays);
    }

    fn reject(&self, culprit: usize, reason: &str) {
        let (message, Origin { batch, index, .. }) = (&self.messages[culprit], &self.origins[culprit]);
        let keyless = if message.key.is_none() { " and no key, which a compacted topic demands" } else { "" };
        let (topic, size) = (&message.topic, size(message));
        let advice = match batch.ops()[*index as usize] {
            _ if message.headers.iter().any(|(name, _)| name == crate::workers::STAMP) => "",
            Op::Truncate => r#"; to leave such events out, set `config.skip = ["truncate"]`"#,
            Op::Schema => r#"; to leave such events out, set `config.skip = ["schema"]`"#,
            Op::Drop => r#"; to leave such events out, set `config.skip = ["drop"]`"#,
            Op::Read | Op::Insert | Op::Update | Op::Delete => "",
        };
        batch.reject(
            *index,
            &format!("its message for `{topic}`, with about {size} bytes{keyless}, is refused: {reason}{advice}"),
        );
    }
}

fn retain<T>(items: &mut Vec<T>, stays: &[bool]) {
    let mut stays = stays.iter();
    items.retain(|_| stays.next() == Some(&true));
}
