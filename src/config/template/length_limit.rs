//! Refuses a template that is too long to be compiled or run without overflowing the stack.

use minijinja::machinery::{Token, tokenize};
use minijinja::{Error, ErrorKind};

/// A chain of operators, filters or `elif`s is a tree as deep as it is long.
const MOST_TOKENS: usize = 1_000;
const MOST_BLOCKS: usize = 200;

pub fn check_length(source: &str, is_expression: bool) -> Result<(), Error> {
    let (mut tokens, mut blocks) = (0, 0);
    for (token, _) in tokenize(source, is_expression, Default::default()).map_while(Result::ok) {
        blocks += usize::from(matches!(token, Token::BlockStart));
        tokens = match token {
            Token::VariableStart | Token::BlockStart => 0,
            // The members of a list stand side by side.
            Token::Comma | Token::Str(_) | Token::String(_) | Token::Int(_) => tokens,
            _ => tokens + 1,
        };
        let excess = if tokens > MOST_TOKENS {
            format!("an expression has more than {MOST_TOKENS} names and operators, which is the limit")
        } else if blocks > MOST_BLOCKS {
            format!("it has more than {MOST_BLOCKS} blocks, which is the limit")
        } else {
            continue;
        };
        return Err(Error::new(ErrorKind::SyntaxError, excess));
    }
    Ok(())
}
