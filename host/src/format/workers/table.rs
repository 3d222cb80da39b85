//! A shape as the topic of tables holds it: in JSON, with the server that it is of.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

use crate::change::{ColumnId, Shape};
use crate::format::Context;

pub type Digest = u64;

#[derive(Clone, Serialize, Deserialize)]
pub struct Table {
    pub is_postgres: bool,
    /// See [`Context`].
    pub place: String,
    pub database: String,
    pub is_dropped: bool,
    shape: Shape,
    /// These two are the shape's, which leaves them out.
    retyped: Vec<ColumnId>,
    interim: bool,
}

impl Table {
    pub(super) fn new(shape: &Shape, context: &Context) -> Self {
        Self {
            is_postgres: context.is_postgres,
            place: context.place.clone(),
            database: context.database.clone(),
            is_dropped: false,
            shape: shape.clone(),
            retyped: shape.retyped.clone(),
            interim: shape.interim,
        }
    }

    /// Of the shape alone.
    pub(super) fn digest(&self) -> Digest {
        let json = serde_json::to_vec(&(&self.shape, &self.retyped, self.interim)).expect("a shape is plain data");
        Sha256::digest(json).iter().take(size_of::<Digest>()).fold(0, |digest, &byte| digest << 8 | Digest::from(byte))
    }

    pub fn shape(&self) -> Arc<Shape> {
        Arc::new(Shape { retyped: self.retyped.clone(), interim: self.interim, ..self.shape.clone() })
    }
}
