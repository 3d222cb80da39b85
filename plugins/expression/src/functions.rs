//! What an expression can call.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use cel::common::ast::{CallExpr, Expr, LiteralValue};
use cel::common::types::{CelBool, CelString, STRING_TYPE};
use cel::common::value::CowVal;
use cel::{Context, DeclarationError, Env, ExecutionError, IdedExpr, extensions};
use regex_lite::Regex;

/// What stands before the dot in calls such as `math.round(x)`.
pub const NAMESPACES: [&str; 4] = ["lists", "math", "optional", "strings"];

/// Patterns can come from the rows.
const MAX_PATTERNS: usize = 64;

static ENV: LazyLock<Arc<Env>> = LazyLock::new(|| Arc::new(declare().expect("no two functions share a signature")));

thread_local! {
    static PATTERNS: RefCell<HashMap<String, Regex>> = RefCell::default();
}

fn declare() -> Result<Env, DeclarationError> {
    let mut env = Env::stdlib();
    env.add_extension(extensions::lists)?;
    env.add_extension(extensions::math)?;
    env.add_extension(extensions::strings)?;
    env.add_overload("matches", "matches", vec![STRING_TYPE, STRING_TYPE], matches)?;
    env.add_member_overload("matches", "string_matches", STRING_TYPE, vec![STRING_TYPE], matches)?;
    Ok(env)
}

/// Cheap enough for each row, unlike `Context::default`, which declares every function anew.
pub fn context<'v>() -> Context<'v, 'v> {
    Context::with_env(Arc::clone(&ENV))
}

/// A bare `type` is far likelier a column without its `row.`, and would be unequal to every value in silence.
pub fn is_type(name: &str) -> bool {
    name != "type" && ENV.types().find_type(name).is_some()
}

/// cel does not list its functions. But given too many arguments, it tells an unknown one from a misused one.
pub fn is_function(name: &str, is_method: bool) -> bool {
    let null = IdedExpr { id: 0, expr: Expr::Literal(LiteralValue::Null) };
    let target = is_method.then(|| Box::new(null.clone()));
    let call = IdedExpr { id: 0, expr: Expr::Call(CallExpr { func_name: name.into(), target, args: vec![null; 8] }) };
    !matches!(context().resolve(&call), Err(ExecutionError::UndeclaredReference(_)))
}

/// In place of cel's own, which compiles the pattern at each call.
fn matches<'b, 'v>(arguments: Vec<CowVal<'b, 'v>>) -> Result<CowVal<'b, 'v>, ExecutionError> {
    let [text, pattern] = [0, 1].map(|at| arguments[at].downcast_ref::<CelString>().map_or("", |text| text.inner()));
    let found = PATTERNS.with_borrow_mut(|compiled| {
        if !compiled.contains_key(pattern) {
            if compiled.len() == MAX_PATTERNS {
                compiled.clear();
            }
            compiled.insert(pattern.into(), Regex::new(pattern).ok()?);
        }
        Some(compiled[pattern].is_match(text))
    });
    let found = found.ok_or_else(|| ExecutionError::function_error("matches", "the pattern is not valid"))?;
    Ok(CowVal::owned(CelBool::from(found)))
}
