use cel::IdedExpr;
use tailrace_sdk::{Failure, Result};

use crate::inputs::{self, Input};
use crate::syntax;

/// An expression whose syntax, variables and functions are right.
pub struct Expression {
    /// Its place in the config.
    pub(crate) key: String,
    pub(crate) tree: IdedExpr,
    /// Each with its variable in the tree.
    pub(crate) inputs: Vec<(String, Input)>,
}

impl Expression {
    pub fn parse(key: &str, source: &str) -> Result<Self> {
        let mut tree = syntax::parse(source).map_err(|fault| Failure::bad_config(key, fault))?;
        let inputs = inputs::extract(&mut tree).map_err(|fault| Failure::bad_config(key, fault))?;
        Ok(Self { key: key.into(), tree, inputs })
    }

    pub fn reads_op(&self) -> bool {
        self.reads(|input| *input == Input::Op)
    }

    pub(crate) fn reads(&self, is_wanted: impl Fn(&Input) -> bool) -> bool {
        self.inputs.iter().any(|(_, input)| is_wanted(input))
    }
}
