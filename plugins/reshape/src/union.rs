//! The columns of a table that several others feed. It only grows, and the host can convert any value of a table that
//! has been joined to it, so no row needs to cross into the plugin.

use serde::{Deserialize, Serialize};
use tailrace_sdk::{Column, ColumnId, Shape};

/// `route` keeps this in its state, so its fields' names must stay.
#[derive(Clone, Default, Deserialize, PartialEq, Serialize)]
pub struct Union {
    members: Vec<Member>,
}

#[derive(Clone, Deserialize, PartialEq, Serialize)]
struct Member {
    name: String,
    kind: String,
    /// With its base type. `None` once two tables have differed in it.
    source_type: Option<(String, String)>,
    nullable: bool,
}

impl Union {
    pub fn of(columns: impl IntoIterator<Item = Column>) -> Self {
        let member = |Column { name, kind, source_type, base_type, nullable, .. }| Member {
            name,
            kind,
            source_type: Some((source_type, base_type)),
            nullable,
        };
        Self { members: columns.into_iter().map(member).collect() }
    }

    /// Columns are matched by name, and new ones go last.
    pub fn join(&mut self, other: &Self) {
        let was_empty = self.members.is_empty();
        for ours in &mut self.members {
            match other.member(&ours.name) {
                Some(theirs) => ours.join(theirs),
                None => ours.nullable |= !other.members.is_empty(),
            }
        }
        for theirs in &other.members {
            if self.member(&theirs.name).is_none() {
                self.members.push(Member { nullable: theirs.nullable || !was_empty, ..theirs.clone() });
            }
        }
    }

    pub fn remove(&mut self, name: &str) {
        self.members.retain(|member| member.name != name);
    }

    /// The name and the new kind of each column that had another kind in `earlier`.
    pub fn widened_since(&self, earlier: &Self) -> Vec<(&str, &str)> {
        let is_wider = |member: &&Member| earlier.member(&member.name).is_some_and(|old| old.kind != member.kind);
        self.members.iter().filter(is_wider).map(|member| (member.name.as_str(), member.kind.as_str())).collect()
    }

    /// Adds the columns to a new table, and returns the ids of those in `key`, which no row may leave null.
    pub fn append_to(&self, shape: &Shape, key: &[String]) -> Vec<ColumnId> {
        let mut ids = vec![None; key.len()];
        for Member { name, kind, source_type, nullable } in &self.members {
            let place = key.iter().position(|column| column == name);
            let id = shape.add_column(name, kind, *nullable && place.is_none());
            if let Some((source_type, base_type)) = source_type {
                shape.set_source_type(id, source_type, base_type);
            }
            if let Some(place) = place {
                ids[place] = Some(id);
            }
        }
        ids.into_iter().flatten().collect()
    }

    fn member(&self, name: &str) -> Option<&Member> {
        self.members.iter().find(|member| member.name == name)
    }
}

impl Member {
    fn join(&mut self, other: &Self) {
        self.nullable |= other.nullable;
        if self.kind != other.kind || self.source_type != other.source_type {
            self.source_type = None;
        }
        if self.kind != other.kind {
            self.kind = wider(&self.kind, &other.kind).into();
        }
    }
}

/// The narrowest kind that holds every value of two different ones.
fn wider(one: &str, other: &str) -> &'static str {
    match (one, other) {
        ("integer" | "unsigned" | "decimal", "integer" | "unsigned" | "decimal") => "decimal",
        ("float32" | "float64", "float32" | "float64") => "float64",
        ("array" | "json", "array" | "json") => "json",
        _ => "text",
    }
}
