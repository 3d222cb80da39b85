//! Both ends of `tail --sink`.
//!
//! The pipeline answers with one line of JSON, as to any request. Each line after it is an event, or else a bare
//! number: that of the events which the watcher has missed there.

use std::io;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::UnixStream;

use super::socket::{self, Request};
use crate::change::{Batch, EventId, Op, Shape, TableId};
use crate::config::{Config, Located, Selection};
use crate::error::{Error, Result, did_you_mean};
use crate::format::Encoder;
use crate::pipeline::{Live, Seen, Watcher};

#[derive(Clone, Serialize, Deserialize)]
pub struct Interest {
    pub sink: String,
    pub format: String,
    pub tables: Vec<String>,
    pub exclude: Vec<String>,
}

impl Interest {
    fn attach(&self, live: &Live) -> Result<Arc<Watcher>> {
        let stages = live.stages();
        let Some(sink) = stages.sinks.iter().find(|sink| sink.name == self.sink) else {
            let names: Vec<&str> = stages.sinks.iter().map(|sink| sink.name.as_str()).collect();
            let (nearest, names) = (did_you_mean(&self.sink, &names), names.join(", "));
            let fault = format!("the running pipeline has no sink `{}`{nearest} Its sinks are {names}", self.sink);
            return Err(Error::setup(fault));
        };
        let globs = |globs: &[String]| -> Vec<_> {
            globs.iter().map(|glob| Located { value: glob.clone(), ..Located::default() }).collect()
        };
        let watcher = sink.tap.watch(Selection::new(&globs(&self.tables), &globs(&self.exclude)));
        watcher.map_err(|fault| Error::failure(format!("the sink `{}` {fault}", self.sink)))
    }
}

/// Sends until the client hangs up, or the sink is gone.
pub async fn serve(mut client: UnixStream, interest: &Interest, live: Option<&Live>) -> io::Result<()> {
    let watcher = live.map(|live| interest.attach(live));
    let verdict = watcher.as_ref().map(|watcher| watcher.as_ref().map(drop));
    client.write_all(format!("{}\n", serde_json::json!(verdict)).as_bytes()).await?;
    let Some(Ok(watcher)) = watcher else { return Ok(()) };

    let (mut from_client, mut to_client) = client.split();
    let send = async {
        let mut view = View { format: &interest.format, encoder: Encoder::default(), told: FxHashMap::default() };
        while let Some(seen) = watcher.next().await {
            let text = match seen {
                Seen::Batch(batch) => view.lines(&batch, &watcher.chosen(&batch)).map_err(io::Error::other)?,
                Seen::Missed(events) => format!("{events}\n").into_bytes(),
            };
            to_client.write_all(&text).await?;
        }
        Ok(())
    };
    tokio::select! { sent = send => sent, _ = from_client.read_u8() => Ok(()) }
}

struct View<'a> {
    format: &'a str,
    encoder: Encoder,
    told: FxHashMap<TableId, Arc<Shape>>,
}

impl View<'_> {
    /// The sink was told most shapes before the watcher came. They are told again, for the types of the rows.
    fn lines(&mut self, batch: &Batch, chosen: &[bool]) -> Result<Vec<u8>, String> {
        let (batch, mut text) = (batch.filtered(|event| chosen[event.shape as usize]), Vec::new());
        for event in &batch.events {
            let shape = batch.shape(event);
            if event.op == Op::Drop {
                self.told.remove(&shape.id);
            } else if self.told.get(&shape.id) != Some(shape) {
                self.told.insert(shape.id, shape.clone());
                if event.op != Op::Schema {
                    let announcement = batch.beside(event, Op::Schema, EventId::NONE, shape.clone());
                    text.extend(self.encoder.encode(self.format, &announcement)?.bytes);
                }
            }
        }
        text.extend(self.encoder.encode(self.format, &batch)?.bytes);
        Ok(text)
    }
}

/// The watcher's end.
pub struct Watch(BufReader<UnixStream>);

pub enum Sight {
    /// With its line feed.
    Event(Vec<u8>),
    Missed(u64),
}

impl Watch {
    /// `None` if no running pipeline answers.
    pub(super) async fn open(config: &Config, interest: &Interest) -> Option<Result<Self>> {
        let server = socket::send(&config.socket(), &Request::Watch(interest.clone())).await.ok()?;
        let (mut server, mut verdict) = (BufReader::with_capacity(256 << 10, server), String::new());
        server.read_line(&mut verdict).await.ok()?;
        serde_json::from_str::<Option<Result<()>>>(&verdict).ok()?.map(|verdict| verdict.map(|()| Self(server)))
    }

    /// `None` at the end, which may have cut a line short.
    pub async fn next(&mut self) -> Option<Sight> {
        let mut line = Vec::new();
        self.0.read_until(b'\n', &mut line).await.ok()?;
        let text = line.strip_suffix(b"\n")?;
        let missed =
            text.first().filter(|first| first.is_ascii_digit()).and_then(|_| serde_json::from_slice(text).ok());
        Some(missed.map_or(Sight::Event(line), Sight::Missed))
    }

    /// Whether [`Self::next`] would return at once.
    pub fn has_more(&self) -> bool {
        self.0.buffer().contains(&b'\n')
    }
}
