//! Which variables of the environment a template reads.

use std::collections::BTreeSet;

use itertools::Itertools;
use minijinja::Value;
use minijinja::machinery::{Token, tokenize};

/// One entry for each use of `env`. It has no name where that is computed.
pub fn environment_uses(source: &str, is_expression: bool) -> Vec<Option<String>> {
    uses_but(source, is_expression, |_| false)
}

/// Those whose value may be sent. A variable that is only compared with something is a switch, and no secret.
pub fn secret_uses(source: &str, is_expression: bool) -> Vec<Option<String>> {
    use Token::{Dot, Eq, Ident, Ne, ParenClose, ParenOpen, Pipe, Str};
    uses_but(source, is_expression, |after| {
        matches!(
            after,
            [Dot, Ident(_), Eq | Ne, ..]
                | [Dot, Ident(_), Pipe, Ident("default"), ParenOpen, Str(_), ParenClose, Eq | Ne, ..]
        )
    })
}

/// `is_exempt` gets the tokens after each `env`.
fn uses_but(source: &str, is_expression: bool, is_exempt: fn(&[Token]) -> bool) -> Vec<Option<String>> {
    let tokens = Vec::from_iter(tokens(source, is_expression));
    let is_use =
        |(index, token): &(usize, &Token)| matches!(token, Token::Ident("env")) && !is_exempt(&tokens[index + 1..]);
    let uses = tokens.iter().enumerate().filter(is_use);
    let name = |(index, _): (usize, _)| match &tokens[index + 1..] {
        [Token::Dot, Token::Ident(name), ..] | [Token::BracketOpen, Token::Str(name), ..] => Some(name.to_string()),
        _ => None,
    };
    uses.map(name).collect()
}

/// The variables whose absence surely keeps a template from giving a value. `names` are all that it reads.
pub fn lacking_variables(source: &str, is_expression: bool, names: &BTreeSet<String>, scope: &Value) -> Vec<String> {
    let is_fallback = |token: Token| matches!(token, Token::Ident("default" | "d" | "if" | "or" | "is"));
    let has_fallback = || tokens(source, is_expression).any(is_fallback);
    if !names.contains("env") || names.len() > 1 && has_fallback() {
        return Vec::new();
    }
    let is_unset =
        |name: &String| scope.get_attr("env").and_then(|env| env.get_attr(name)).is_ok_and(|it| it.is_undefined());
    environment_uses(source, is_expression).into_iter().flatten().filter(is_unset).unique().collect()
}

fn tokens(source: &str, is_expression: bool) -> impl Iterator<Item = Token<'_>> {
    tokenize(source, is_expression, Default::default()).map_while(Result::ok).map(|(token, _)| token)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_variable_that_is_only_compared_is_no_secret() {
        for (source, secrets) in [
            ("{{ env.KEY }}", "KEY"),
            ("{{ env.KEY | default('') }}", "KEY"),
            ("{{ env.MODE == 'a' }} {{ env.MODE | default('') != 'b' }}", ""),
            ("{{ env.KEY if env.KEY != '' }}", "KEY"),
        ] {
            assert_eq!(secret_uses(source, false).into_iter().flatten().join(" "), secrets, "{source}");
        }
    }
}
