//! The worker as a member of its group. It lasts through sessions, so that a restart of theirs moves no partition.
//!
//! This consumer fetches nothing. It only learns which partitions are the worker's, and commits their offsets. It gives
//! them up once nobody holds their [`Tenure`], so no commit of one generation can go out under the next one's number.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer};
use rdkafka::error::KafkaError;
use rdkafka::types::{RDKafkaErrorCode as Code, RDKafkaRespErr};
use rdkafka::{ClientConfig, Offset, TopicPartitionList};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::address::Address;
use super::client::{Client, Listener, blocking};
use crate::change::Bookmark;
use crate::error::{Error, Result};
use crate::mutex::lock;

const POLL: Duration = Duration::from_millis(100);
/// How long an exit waits for the group to hear of it, which spares the others the session's timeout.
const FAREWELL: Duration = Duration::from_secs(3);

/// The partitions of one generation of the group.
pub struct Tenure {
    pub partitions: Vec<i32>,
    pub revoked: CancellationToken,
    /// The group has gone on without this worker, so another may have them already.
    pub is_lost: AtomicBool,
}

#[derive(Default)]
pub struct Seat(watch::Sender<Option<Arc<Tenure>>>);

impl Seat {
    pub fn rebalance(&self, consumer: &BaseConsumer<Listener>, event: RDKafkaRespErr, list: &TopicPartitionList) {
        if let Some(tenure) = self.0.send_replace(None) {
            tenure.is_lost.store(consumer.assignment_lost(), Ordering::Relaxed);
            tenure.revoked.cancel();
            while Arc::strong_count(&tenure) > 1 {
                std::thread::sleep(POLL / 10);
            }
        }
        // These fail only while the consumer is closing.
        if event != RDKafkaRespErr::RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS {
            consumer.unassign().ok();
        } else if consumer.assign(&TopicPartitionList::new()).is_ok() {
            let mut partitions: Vec<i32> = list.elements().iter().map(|element| element.partition()).collect();
            partitions.sort_unstable();
            let tenure = Tenure { partitions, revoked: CancellationToken::new(), is_lost: false.into() };
            self.0.send_replace(Some(Arc::new(tenure)));
        }
    }
}

pub struct Member {
    /// `None` only at its end.
    client: Option<Arc<Client>>,
    topic: String,
    session_timeout: Duration,
    /// Held by the commit that is under way, also once nobody waits for it. The library repeats one that fails, so it
    /// could otherwise land after a later one, and take the group back across a barrier.
    committing: Arc<tokio::sync::Mutex<()>>,
    is_leaving: Arc<AtomicBool>,
    /// Closed once the thread has ended.
    left: Mutex<mpsc::Receiver<()>>,
}

impl Member {
    pub fn join(address: &Address, mut config: ClientConfig) -> Result<Self> {
        let milliseconds = address.session_timeout.as_millis();
        config
            .set("session.timeout.ms", milliseconds.to_string())
            .set("heartbeat.interval.ms", (milliseconds / 10).to_string())
            // A barrier waits until an added partition has an owner.
            .set("topic.metadata.refresh.interval.ms", "10000")
            // An eager one, so that every change of the group ends the tenure.
            .set("partition.assignment.strategy", "roundrobin");
        let client = Arc::new(Client::new(&config)?);
        client.subscribe(&[&address.topic]).map_err(|cause| client.fault("join the group", &cause))?;
        let (is_leaving, (running, left)) = (Arc::new(AtomicBool::new(false)), mpsc::channel());
        let (polled, flag) = (client.clone(), is_leaving.clone());
        std::thread::spawn(move || {
            while !flag.load(Ordering::Relaxed) {
                // The listener has heard of any error.
                polled.poll(POLL);
            }
            Arc::into_inner(polled).into_iter().for_each(Client::close);
            drop(running);
        });
        let (topic, session_timeout) = (address.topic.clone(), address.session_timeout);
        let (committing, left) = (Arc::default(), Mutex::new(left));
        Ok(Self { client: Some(client), topic, session_timeout, committing, is_leaving, left })
    }

    fn client(&self) -> &Arc<Client> {
        self.client.as_ref().expect("only its end takes the client")
    }

    /// Waits until the group has shared out its partitions, and no commit of an earlier session can move their offsets.
    pub async fn tenure(&self) -> Result<Arc<Tenure>> {
        let client = self.client();
        let mut seat = client.context().seat.0.subscribe();
        // The group may wait for a dead member, and then again for a slow one.
        for _ in 0..3 * self.session_timeout.as_secs() + 30 {
            client.refusal()?;
            let tenure = seat.borrow_and_update().clone();
            if let Some(tenure) = tenure.filter(|_| self.committing.try_lock().is_ok()) {
                return Ok(tenure);
            }
            tokio::time::timeout(Duration::from_secs(1), seat.changed()).await.ok();
        }
        Err(client.fault("join the group", &KafkaError::Global(Code::OperationTimedOut)))
    }

    /// The group takes this only from a member of its present generation.
    pub async fn commit(&self, tenure: &Arc<Tenure>, bookmarks: &[Bookmark]) -> Result<()> {
        let (client, tenure, mut list) = (self.client().clone(), tenure.clone(), TopicPartitionList::new());
        for Bookmark { partition, offset, progress } in bookmarks {
            let mut element = list.add_partition(&self.topic, *partition);
            element.set_metadata(serde_json::to_string(progress).expect("progress is plain data"));
            element.set_offset(Offset::Offset(*offset)).map_err(|cause| Error::failure(cause.to_string()))?;
        }
        let fault = move |client: &Client, cause| client.fault("commit the group's offsets", &cause);
        let commit = async {
            let alone = self.committing.clone().lock_owned().await;
            let call = move || {
                let _held = (tenure, alone);
                client.commit(&list, CommitMode::Sync).map_err(|cause| fault(&client, cause))
            };
            blocking(call).await
        };
        let outcome = tokio::time::timeout(self.session_timeout.min(Duration::from_secs(10)), commit).await;
        outcome.unwrap_or_else(|_| Err(fault(self.client(), KafkaError::Global(Code::OperationTimedOut))))
    }
}

impl Drop for Member {
    fn drop(&mut self) {
        self.client = None;
        self.is_leaving.store(true, Ordering::Relaxed);
        lock(&self.left).recv_timeout(FAREWELL).ok();
    }
}
