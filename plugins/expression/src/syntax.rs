//! From text to a tree, by cel's Pratt parser. Its default one would link ANTLR's runtime into each component.

use cel::IdedExpr;
use cel::parser::PrattParser;
use cel::parser::pratt_parser::{Lexer, TokenKind};

/// The parser bounds the nesting of brackets, but not chains of operators, which also take stack to parse and to drop.
const MAX_TOKENS: usize = 1000;

pub fn parse(source: &str) -> Result<IdedExpr, String> {
    if counted_tokens(source) > MAX_TOKENS {
        return Err(format!("it has over {MAX_TOKENS} names and operators; test for many values with `in [...]`"));
    }
    PrattParser::new().enable_optional_syntax(true).parse(source).map_err(|faults| {
        let Some(fault) = faults.errors.first() else { return "it is not valid CEL".into() };
        let message = fault.msg.trim_start_matches("Syntax error: ");
        let place = match fault.pos {
            (0, _) => String::new(),
            (1, column) => format!(" at column {column}"),
            (line, column) => format!(" at column {column} of its line {line}"),
        };
        let is_sql = ["'='", "'and'", "'or'", "'is'"].iter().any(|word| message.to_lowercase().contains(word));
        let hint = if is_sql { "; CEL has `==`, `!=`, `&&` and `||`" } else { "" };
        format!("it is not valid CEL{place}: {message}{hint}")
    })
}

/// Literals and commas are free, so that a list can be long.
fn counted_tokens(source: &str) -> usize {
    use TokenKind::{TokComma, TokComment, TokEnd, TokFloat, TokInt, TokString, TokUint, TokWhitespace};
    let mut lexer = Lexer::new(source);
    std::iter::repeat_with(|| lexer.lex().kind)
        .take_while(|kind| *kind != TokEnd)
        .filter(|kind| !matches!(kind, TokWhitespace | TokComment | TokComma | TokInt | TokUint | TokFloat | TokString))
        .count()
}
