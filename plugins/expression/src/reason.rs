//! Why an expression failed on a row. cel's own messages quote values, so these name only types and functions.

use cel::ExecutionError;

pub fn of(error: &ExecutionError) -> String {
    let reason = match error {
        ExecutionError::NoSuchOverload(call) => {
            let name = call.function().trim_matches(['_', '@']);
            format!("`{name}` does not take ({})", call.argument_types().join(", "))
        }
        ExecutionError::UnsupportedBinaryOperator(operator, left, right) => {
            let (left, right) = (left.type_of(), right.type_of());
            format!("`{operator}` does not take ({left}, {right}), since both sides need one type")
        }
        ExecutionError::ValuesNotComparable(left, right) => {
            format!("it can't compare {} with {}", left.type_of(), right.type_of())
        }
        ExecutionError::UnexpectedType { got, want } => format!("it needs {want} where it has {got}"),
        ExecutionError::FunctionError { function, .. } => format!("`{function}` failed on its argument"),
        ExecutionError::NoSuchKey(_) => "a map lacks the key; test for it by `has()` or `in`".into(),
        ExecutionError::IndexOutOfBounds(_) => "an index is outside its list".into(),
        ExecutionError::DivisionByZero(_) | ExecutionError::RemainderByZero(_) => "it divides by zero".into(),
        ExecutionError::Overflow(operator, ..) => format!("`{operator}` overflows"),
        ExecutionError::UnsupportedKeyType(key) => format!("a map can't have {} as a key", key.type_of()),
        ExecutionError::DuplicateKey(_) => "it gives a map the same key twice".into(),
        _ => "it can't be evaluated".into(),
    };
    if reason.contains("null") { format!("{reason}; test for null first, by `row.NAME != null`") } else { reason }
}
