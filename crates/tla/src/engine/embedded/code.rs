//! Ways to put the evaluator's expressions together.

use std::sync::Arc;

use tla_checker::ast::{Expr as Code, Value as Native};

pub fn one(form: fn(Box<Code>) -> Code, operand: Code) -> Code {
    form(Box::new(operand))
}

pub fn two(form: fn(Box<Code>, Box<Code>) -> Code, left: Code, right: Code) -> Code {
    form(Box::new(left), Box::new(right))
}

pub fn over(form: fn(Arc<str>, Box<Code>, Box<Code>) -> Code, name: &Arc<str>, set: Code, body: Code) -> Code {
    form(name.clone(), Box::new(set), Box::new(body))
}

pub fn choice(condition: Code, then: Code, otherwise: Code) -> Code {
    Code::If(Box::new(condition), Box::new(then), Box::new(otherwise))
}

pub fn truth(truth: bool) -> Code {
    Code::Lit(Native::Bool(truth))
}

pub fn number(number: i64) -> Code {
    Code::Lit(Native::Int(number))
}

pub fn text(text: &str) -> Code {
    Code::Lit(Native::Str(text.into()))
}

pub fn all(conditions: impl IntoIterator<Item = Code>) -> Code {
    conditions.into_iter().fold(truth(true), |before, next| {
        if before == truth(true) { two(Code::And, next, before) } else { two(Code::And, before, next) }
    })
}

/// An operator of `guards.tla`.
pub fn guard<const N: usize>(name: &str, args: [Code; N]) -> Code {
    Code::FnCall(name.into(), args.into())
}

/// Each `{}` in the message stands for one of the values.
pub fn failure<const N: usize>(message: &str, values: [Code; N]) -> Code {
    guard("Fail", [text(message), Code::TupleLit(values.into())])
}
