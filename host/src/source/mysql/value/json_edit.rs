//! Partial JSON updates: a list of edits, each with a path, to the document before the change.

use std::borrow::Cow;

use super::json::{Binary, Node};
use crate::source::mysql::cursor::Cursor;

const REPLACE: u8 = 0;
const INSERT: u8 = 1;
const REMOVE: u8 = 2;
/// The server allows 100 levels.
const LONGEST_PATH: usize = 150;

enum Leg {
    Key(Vec<u8>),
    Index(usize),
    FromLast(usize),
}

/// `None` if the edits don't fit the document.
pub fn apply<'a>(document: &'a [u8], edits: &'a [u8]) -> Option<Node<'a>> {
    let (mut root, mut edits) = (Node::Closed(Binary::document(document)), Cursor::new(edits));
    while !edits.is_empty() {
        let (action, path) = (edits.u8().ok()?, legs(std::str::from_utf8(edits.counted().ok()?).ok()?)?);
        let value = if action == REMOVE { None } else { Some(Node::Closed(Binary::document(edits.counted().ok()?))) };
        let (last, way) = match path.split_last().filter(|_| action != REPLACE) {
            Some((last, way)) => (Some(last), way),
            None => (None, &path[..]),
        };
        let node = way.iter().try_fold(&mut root, |node, leg| node.open()?.child(leg))?;
        match (action, last) {
            (REPLACE, _) => *node = value?,
            (INSERT | REMOVE, Some(leg)) => node.open()?.edit(leg, value)?,
            _ => return None,
        }
    }
    Some(root)
}

impl<'a> Node<'a> {
    fn open(&mut self) -> Option<&mut Self> {
        if let Self::Closed(value) = *self
            && let Some(members) = value.members()
        {
            let members = members.map(|member| member.map(|(key, value)| (Cow::Borrowed(key), Self::Closed(value))));
            *self = match value.is_object() {
                true => Self::Object(members.collect::<Option<_>>()?),
                false => Self::Array(members.map(|member| Some(member?.1)).collect::<Option<_>>()?),
            };
        }
        Some(self)
    }

    fn child(&mut self, leg: &Leg) -> Option<&mut Self> {
        match (self, leg) {
            (Self::Object(members), Leg::Key(key)) => {
                members.iter_mut().find(|(own, _)| **own == **key).map(|(_, node)| node)
            }
            (Self::Array(nodes), leg) => leg.index(nodes.len()).and_then(|at| nodes.get_mut(at)),
            // Any other value counts as an array of itself.
            (node, leg) => (leg.index(1)? == 0).then_some(node),
        }
    }

    /// Inserts a value, or without one removes what is there.
    fn edit(&mut self, leg: &Leg, value: Option<Self>) -> Option<()> {
        match (self, leg, value) {
            (Self::Object(members), Leg::Key(key), value) => {
                members.retain(|(own, _)| **own != **key);
                let at = members.partition_point(|(own, _)| (own.len(), &**own) < (key.len(), key));
                members.splice(at..at, value.map(|value| (Cow::Owned(key.clone()), value)));
            }
            (Self::Array(nodes), leg, Some(value)) => nodes.insert(leg.index(nodes.len())?.min(nodes.len()), value),
            (Self::Array(nodes), leg, None) => {
                drop(nodes.remove(leg.index(nodes.len()).filter(|&at| at < nodes.len())?))
            }
            _ => return None,
        }
        Some(())
    }
}

impl Leg {
    fn index(&self, length: usize) -> Option<usize> {
        match *self {
            Self::Key(_) => None,
            Self::Index(at) => Some(at),
            Self::FromLast(back) => Some(length.saturating_sub(back.saturating_add(1))),
        }
    }
}

/// From a path such as `$.a."b c"[2][last-1]`.
fn legs(path: &str) -> Option<Vec<Leg>> {
    let (mut rest, mut legs) = (path.strip_prefix('$')?, Vec::new());
    while !rest.is_empty() && legs.len() < LONGEST_PATH {
        if let Some((index, after)) = rest.strip_prefix('[').and_then(|inside| inside.split_once(']')) {
            legs.push(match index.strip_prefix("last") {
                Some("") => Leg::FromLast(0),
                Some(back) => Leg::FromLast(back.trim_start_matches([' ', '-']).parse().ok()?),
                None => Leg::Index(index.parse().ok()?),
            });
            rest = after;
            continue;
        }
        rest = rest.strip_prefix('.')?;
        let mut quoted = serde_json::Deserializer::from_str(rest).into_iter::<String>();
        let (key, length) = match rest.find(['.', '[']).unwrap_or(rest.len()) {
            _ if rest.starts_with('"') => (quoted.next()?.ok()?, quoted.byte_offset()),
            length => (rest[..length].into(), length),
        };
        legs.push(Leg::Key(key.into()));
        rest = &rest[length..];
    }
    rest.is_empty().then_some(legs)
}
