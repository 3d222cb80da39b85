//! Finds what an expression reads, and refuses the names that it can't have.
//!
//! Each input becomes a variable of its own, so `row.total` needs no map. One that the log left out is then undeclared.
//! Only `&&`, `||` and `?:` get past that error, and only where the answer is the same for any value.

use cel::IdedExpr;
use cel::common::ast::{CallExpr, EntryExpr, Expr, LiteralValue, operators};
use regex_lite::Regex;

use crate::functions;
use crate::view::View;

/// Evaluation recurses as deep as the tree is.
const MAX_DEPTH: usize = 100;

#[derive(PartialEq)]
pub enum Input {
    Column(View, String),
    Row(View),
    Op,
    Schema,
    Table,
}

/// The inputs, each with the variable that now stands for it in the tree.
pub fn extract(tree: &mut IdedExpr) -> Result<Vec<(String, Input)>, String> {
    let mut walk = Walk::default();
    walk.visit(tree, 0)?;
    Ok(walk.inputs)
}

#[derive(Default)]
struct Walk {
    inputs: Vec<(String, Input)>,
    /// The variables of the enclosing macros, which hide those of the same name.
    locals: Vec<String>,
}

impl Walk {
    fn visit(&mut self, node: &mut IdedExpr, depth: usize) -> Result<(), String> {
        if depth > MAX_DEPTH {
            return Err(format!("it nests more than {MAX_DEPTH} deep"));
        }
        if let Some(input) = self.input(node)? {
            node.expr = Expr::Ident(self.variable(input));
            return Ok(());
        }
        if let Some(name) = self.free_name(node).filter(|name| !functions::is_type(name)) {
            return Err(format!(
                "there is no variable `{name}`, only `row`, `text`, `op`, `schema` and `table`; a column is \
                 `row.{name}`"
            ));
        }
        let depth = depth + 1;
        match &mut node.expr {
            Expr::Ident(_) | Expr::Literal(_) => Ok(()),
            Expr::Select(select) => self.visit(&mut select.operand, depth),
            Expr::Call(call) => self.visit_call(call, depth),
            Expr::List(list) => list.elements.iter_mut().try_for_each(|element| self.visit(element, depth)),
            Expr::Map(map) => {
                for entry in &mut map.entries {
                    if let EntryExpr::MapEntry(entry) = &mut entry.expr {
                        self.visit(&mut entry.key, depth)?;
                        self.visit(&mut entry.value, depth)?;
                    }
                }
                Ok(())
            }
            Expr::Comprehension(fold) => {
                self.visit(&mut fold.iter_range, depth)?;
                self.visit(&mut fold.accu_init, depth)?;
                let outer = self.locals.len();
                self.locals.extend([fold.iter_var.clone(), fold.accu_var.clone()]);
                self.visit(&mut fold.loop_cond, depth)?;
                self.visit(&mut fold.loop_step, depth)?;
                self.visit(&mut fold.result, depth)?;
                self.locals.truncate(outer);
                Ok(())
            }
            Expr::Struct(message) => Err(format!("there is no type `{}`", message.type_name)),
            Expr::Unspecified => Err("it is not valid CEL".into()),
        }
    }

    fn visit_call(&mut self, call: &mut CallExpr, depth: usize) -> Result<(), String> {
        let receiver = call.target.as_deref().and_then(|target| self.free_name(target));
        let (name, is_method) = match receiver.filter(|name| functions::NAMESPACES.contains(name)) {
            Some(namespace) => (format!("{namespace}.{}", call.func_name), false),
            None => (call.func_name.clone(), call.target.is_some()),
        };
        let is_operator = name.contains(|letter: char| !letter.is_ascii_alphanumeric() && !"_.".contains(letter));
        if !is_operator && !functions::is_function(&name, is_method) {
            return Err(format!("there is no {} `{name}`", if is_method { "method" } else { "function" }));
        }
        if name == "matches"
            && let Some(pattern) = call.args.last().and_then(string_literal)
        {
            Regex::new(pattern).map_err(|fault| format!("the pattern of `matches` is not valid: {fault}"))?;
        }
        if is_method && let Some(target) = &mut call.target {
            self.visit(target, depth)?;
        }
        call.args.iter_mut().try_for_each(|argument| self.visit(argument, depth))
    }

    fn input(&self, node: &IdedExpr) -> Result<Option<Input>, String> {
        let Some((operand, column, is_test)) = member(node) else {
            return Ok(self.free_name(node).and_then(|name| match name {
                "op" => Some(Input::Op),
                "schema" => Some(Input::Schema),
                "table" => Some(Input::Table),
                other => View::named(other).map(Input::Row),
            }));
        };
        match self.free_name(operand).and_then(View::named) {
            // It would hold for a null, and hide a misspelt name.
            Some(_) if is_test => Err(format!("a row has all of its columns; test for null by `row.{column} != null`")),
            view => Ok(view.map(|view| Input::Column(view, column.into()))),
        }
    }

    fn free_name<'a>(&self, node: &'a IdedExpr) -> Option<&'a str> {
        match &node.expr {
            Expr::Ident(name) if !self.locals.contains(name) => Some(name.as_str()),
            _ => None,
        }
    }

    /// No expression can spell these names.
    fn variable(&mut self, input: Input) -> String {
        if let Some((name, _)) = self.inputs.iter().find(|(_, known)| *known == input) {
            return name.clone();
        }
        let name = format!("@{}", self.inputs.len());
        self.inputs.push((name.clone(), input));
        name
    }
}

/// The parts of `operand.name` or `operand['name']`, and whether it asks if there is such a member.
fn member(node: &IdedExpr) -> Option<(&IdedExpr, &str, bool)> {
    match &node.expr {
        Expr::Select(select) => Some((select.operand.as_ref(), select.field.as_str(), select.test)),
        Expr::Call(call) => match (call.func_name.as_str(), call.args.as_slice()) {
            (operators::INDEX, [operand, name]) => Some((operand, string_literal(name)?, false)),
            (operators::OPT_INDEX | operators::OPT_SELECT, [operand, name]) => {
                Some((operand, string_literal(name)?, true))
            }
            _ => None,
        },
        _ => None,
    }
}

fn string_literal(node: &IdedExpr) -> Option<&str> {
    match &node.expr {
        Expr::Literal(LiteralValue::String(text)) => Some(text.inner()),
        _ => None,
    }
}
