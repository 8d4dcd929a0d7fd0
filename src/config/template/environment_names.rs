//! Which variables of the environment a template reads.

use minijinja::machinery::{Token, tokenize};

/// One entry for each use of `env`. It has no name where that is computed.
pub fn environment_uses(source: &str, is_expression: bool) -> Vec<Option<String>> {
    let tokens = tokenize(source, is_expression, Default::default()).map_while(Result::ok);
    let tokens = Vec::from_iter(tokens.map(|(token, _)| token));
    let uses = tokens.iter().enumerate().filter(|(_, token)| matches!(token, Token::Ident("env")));
    let name = |(index, _): (usize, _)| match &tokens[index + 1..] {
        [Token::Dot, Token::Ident(name), ..] | [Token::BracketOpen, Token::Str(name), ..] => Some(name.to_string()),
        _ => None,
    };
    uses.map(name).collect()
}
