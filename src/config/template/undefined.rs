//! Keeps holes out of what is sent: a value that is missing fails its template, unless a `default` stands in for it.
//!
//! Jinja's strict mode is not quite that. It refuses `id[a][b] | default(…)` when `id[a]` is missing, and lets filters
//! such as `int` and `join` make something of nothing. So a template's source is rewritten before it is compiled.

use minijinja::machinery::{Token, tokenize};
use minijinja::value::{Rest, ValueKind, ValueOrKwargs};
use minijinja::{Environment, Error, ErrorKind, State, Value};

use super::helpers;

const KEYWORDS: [&str; 11] = ["and", "or", "not", "in", "is", "if", "elif", "else", "for", "set", "with"];
/// These are how one gets rid of a list's missing members.
const SIFTING_FILTERS: [&str; 3] = ["select", "reject", "map"];

pub fn install(environment: &mut Environment<'static>) {
    environment.add_function("_attempt", attempt);
    environment.add_filter("_checked", checked);
}

/// Undefined if the expression needs something that is.
fn attempt(state: &State, source: &str) -> Result<Value, Error> {
    let expression = state.env().compile_expression_owned(source.to_owned())?;
    match expression.eval(Value::from_pairs(helpers::variables(state, &expression))) {
        Err(cause) if cause.kind() == ErrorKind::UndefinedError => Ok(Value::UNDEFINED),
        result => result,
    }
}

fn checked(state: &mut State, input: Value, filter: &str, args: Rest<ValueOrKwargs>) -> Result<Value, Error> {
    let lacks_input = if SIFTING_FILTERS.contains(&filter) { input.is_undefined() } else { has_hole(&input) };
    let args = args.into_values();
    if lacks_input || args.iter().any(has_hole) {
        return Err(ErrorKind::UndefinedError.into());
    }
    state.apply_filter(filter, &Vec::from_iter([input].into_iter().chain(args))).map_err(|cause| match cause.kind() {
        ErrorKind::UnknownFilter if cause.detail().is_none() => {
            Error::new(ErrorKind::UnknownFilter, format!("filter {filter} is unknown"))
        }
        _ => cause,
    })
}

/// Whether a value, or anything in it, is undefined.
pub fn has_hole(value: &Value) -> bool {
    match (value.kind(), value.as_object()) {
        (ValueKind::Map, Some(map)) => map.try_iter_pairs().is_some_and(|mut it| it.any(|(_, item)| has_hole(&item))),
        (_, Some(list)) => list.try_iter().is_some_and(|mut items| items.any(|item| has_hole(&item))),
        (_, None) => value.is_undefined(),
    }
}

/// The inside of a pair of brackets, or the whole source.
#[derive(Default)]
struct Level {
    /// Where, in the output, the operand of the next filter or test begins.
    operand: usize,
    /// Where the first argument of a `default` begins, until it has been wrapped.
    fallback: Option<usize>,
}

/// `a | default(b)` becomes `_attempt("a") | default(_attempt("b"))`, and `a | f(b)` becomes `a | _checked("f", b)`.
pub fn rewritten(source: &str, is_expression: bool) -> Result<String, Error> {
    let tokens = tokenize(source, is_expression, Default::default()).collect::<Result<Vec<_>, _>>()?;
    let kind = |index: usize| tokens.get(index).map(|(token, _)| token);
    let is_default = |index| matches!(kind(index), Some(Token::Ident("default" | "d")));
    let (mut out, mut copied, mut is_operand_due) = (String::new(), 0, true);
    let (mut level, mut outer) = (Level::default(), Vec::new());
    for (index, (token, span)) in tokens.iter().enumerate() {
        let (start, end) = (copied.max(span.start_offset as usize), copied.max(span.end_offset as usize));
        out += &source[copied..start];
        copied = end;
        let (mut text, was_operand_due) = (source[start..end].to_owned(), std::mem::take(&mut is_operand_due));
        let [previous, second_last] = [1, 2].map(|back| kind(index.wrapping_sub(back)));
        match (previous, token) {
            (_, Token::Pipe) if is_default(index + 1) => wrap(&mut out, level.operand),
            (_, Token::Pipe | Token::Dot) | (Some(Token::Dot), _) => {}
            (Some(Token::Pipe), Token::Ident(_)) if is_default(index) => {}
            (Some(Token::Pipe), Token::Ident(name)) => {
                let has_args = matches!(kind(index + 1), Some(Token::ParenOpen));
                text = format!("_checked({name:?}{}", if has_args { "" } else { ")" });
            }
            (_, Token::Ident(word)) if KEYWORDS.contains(word) => {
                let test = index + 1 + usize::from(matches!(kind(index + 1), Some(Token::Ident("not"))));
                if *word == "is" && matches!(kind(test), Some(Token::Ident("defined" | "undefined"))) {
                    wrap(&mut out, level.operand);
                }
                is_operand_due = true;
            }
            (_, Token::Ident(_) | Token::Str(_) | Token::String(_) | Token::Int(_) | Token::Float(_)) => {
                level.operand = if was_operand_due { out.len() } else { level.operand };
            }
            (_, Token::ParenOpen | Token::BracketOpen | Token::BraceOpen) => {
                level.operand = if was_operand_due { out.len() } else { level.operand };
                outer.push(std::mem::take(&mut level));
                match (second_last, token) {
                    (Some(Token::Pipe), Token::ParenOpen) if is_default(index - 1) => {
                        level.fallback = Some(out.len() + 1);
                    }
                    (Some(Token::Pipe), Token::ParenOpen) => text = ", ".to_owned(),
                    _ => {}
                }
                is_operand_due = true;
            }
            (_, Token::ParenClose | Token::BracketClose | Token::BraceClose) => {
                level.fallback.inspect(|start| wrap(&mut out, *start));
                level = outer.pop().unwrap_or_default();
            }
            (_, separator) => {
                match separator {
                    Token::Comma => _ = level.fallback.take().inspect(|start| wrap(&mut out, *start)),
                    Token::Assign => level.fallback = None,
                    _ => {}
                }
                is_operand_due = true;
            }
        }
        out += &text;
    }
    Ok(out + &source[copied..])
}

/// Puts the end of the output into a call of `_attempt`, unless it is too simple to fail.
fn wrap(out: &mut String, start: usize) {
    if out[start..].contains(['.', '[', '(', '|', '~']) {
        // Unlike `\\`, these escapes do not double with each level.
        let quoted = out.split_off(start).replace('\\', r"\u005c").replace('"', r"\u0022");
        *out += &format!("_attempt(\"{quoted}\") ");
    }
}
