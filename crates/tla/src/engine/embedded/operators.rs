//! The operators of the language and of the standard modules, but for those of sets and bags.

use itertools::Itertools;

use super::budget::check_members;
use super::code::{Code, Kind};
use super::eval::Eval;
use super::failure::{Evaluated, Halt, shown};
use super::frame::Frame;
use crate::syntax::builtins::Builtin::{self, *};
use crate::value::Items;
use crate::{Function, Set, Value};

#[inline]
pub fn truth(value: &Value) -> Evaluated<bool> {
    if let Value::Bool(truth) = value { Ok(*truth) } else { Err(Halt::not_a("TRUE or FALSE", value)) }
}

#[inline]
pub fn integer(value: &Value) -> Evaluated<i64> {
    if let Value::Int(number) = value { Ok(*number) } else { Err(Halt::not_a("an integer", value)) }
}

#[inline]
pub fn set(value: &Value) -> Evaluated<&Set> {
    if let Value::Set(set) = value { Ok(set) } else { Err(Halt::not_a("a set", value)) }
}

#[inline]
pub fn function(value: &Value) -> Evaluated<&Function> {
    if let Value::Fn(function) = value { Ok(function) } else { Err(Halt::not_a("a function", value)) }
}

#[inline]
pub fn sequence(value: &Value) -> Evaluated<&Function> {
    match value {
        Value::Fn(function) if function.is_sequence() => Ok(function),
        _ => Err(Halt::not_a("a sequence", value)),
    }
}

#[inline]
pub fn fitting(number: i64) -> Evaluated<Value> {
    match i32::try_from(number) {
        Ok(_) => Ok(Value::Int(number)),
        Err(_) => Err(Halt::failed(format_args!("overflow: {number} does not fit in TLC's 32-bit integers"))),
    }
}

impl Eval<'_> {
    /// Of an operator that `is_test`.
    pub fn test(&self, builtin: Builtin, parts: &[Code], frame: &Frame) -> Evaluated<bool> {
        let value = |place: usize| self.value(&parts[place], frame);
        let truth = |place: usize| self.truth(&parts[place], frame);
        let integer = |place: usize| self.integer(&parts[place], frame);
        Ok(match builtin {
            And | Or => {
                let decisive = builtin == Or;
                for part in parts {
                    if self.truth(part, frame)? == decisive {
                        return Ok(decisive);
                    }
                }
                !decisive
            }
            Not => !truth(0)?,
            Implies => !truth(0)? || truth(1)?,
            Equivalent => truth(0)? == truth(1)?,
            Equal | Unequal => value(0)?.equals(&*value(1)?)? == (builtin == Equal),
            Less => integer(0)? < integer(1)?,
            AtMost => integer(0)? <= integer(1)?,
            Greater => integer(0)? > integer(1)?,
            AtLeast => integer(0)? >= integer(1)?,
            In | NotIn => self.is_member(&*value(0)?, &parts[1], frame)? == (builtin == In),
            Subset => self.is_subset(&parts[0], &parts[1], frame)?,
            Unchanged => self.is_unchanged(&parts[0], frame)?,
            OrStutter => truth(0)? || self.is_unchanged(&parts[1], frame)?,
            Changing => truth(0)? && !self.is_unchanged(&parts[1], frame)?,
            _ => self.is_enabled(&parts[0], frame)?,
        })
    }

    pub fn builtin(&self, builtin: Builtin, code: &Code, frame: &Frame) -> Evaluated<Value> {
        let parts = &*code.parts;
        let integer = |place: usize| self.integer(&parts[place], frame);
        match builtin {
            Plus => fitting(integer(0)? + integer(1)?),
            Minus => fitting(integer(0)? - integer(1)?),
            Times => fitting(integer(0)? * integer(1)?),
            Negative => fitting(-integer(0)?),
            Quotient | Remainder | Power => arithmetic(builtin, integer(0)?, integer(1)?),
            Prime => self.primed(&parts[0], frame),
            Length => match &*self.value(&parts[0], frame)? {
                Value::Str(text) => Ok(Value::Int(text.encode_utf16().count() as i64)),
                other => Ok(Value::Int(sequence(other)?.len() as i64)),
            },
            _ if builtin.is_test() => self.test(builtin, parts, frame).map(Value::Bool),
            _ if builtin.forms_set() => self.built_set(code, frame),
            _ => self.budget.admit(self.construct(builtin, parts, frame)?),
        }
    }

    #[inline(never)]
    fn construct(&self, builtin: Builtin, parts: &[Code], frame: &Frame) -> Evaluated<Value> {
        let value = |place: usize| self.value(&parts[place], frame);
        Ok(match builtin {
            Tuple => Value::Fn(Function::sequence(self.all(parts, frame)?)),
            SetOf => Value::Set(Set::checked(self.all(parts, frame)?)?),
            Booleans => Value::set([false, true].map(Value::Bool)),
            Cardinality => Value::Int(self.cardinality(&parts[0], frame)? as i64),
            IsFinite => Value::Bool(self.describe(&parts[0], frame).and_then(|set| self.is_finite(&set))?),
            Head => sequence(&*value(0)?)?.values().get(0).cloned().ok_or_else(|| empty("Head"))?,
            Tail => tail(&*value(0)?)?,
            Append => Value::Fn(sequence(&*value(0)?)?.appended([value(1)?.into_owned()].into_iter())),
            Concatenation => concatenation(&*value(0)?, &*value(1)?)?,
            SubSequence => sub_sequence(&*value(0)?, integer(&*value(1)?)?, integer(&*value(2)?)?)?,
            Select => {
                let mut kept = Items::new();
                for item in sequence(&*value(0)?)?.values() {
                    if truth(&self.apply(&parts[1], frame, [item])?)? {
                        kept.push(item.clone());
                    }
                }
                Value::Fn(Function::sequence(kept))
            }
            Sort => self.sorted(sequence(&*value(0)?)?.values().iter(), &parts[1], frame)?,
            Pair => {
                let domain = Set::sorted(self.all(&parts[..1], frame)?);
                Value::Fn(Function::on(domain, self.all(&parts[1..], frame)?))
            }
            Merge => {
                let first = |first: &Value, _: &Value| Ok::<_, Halt>(first.clone());
                Value::Fn(function(&*value(0)?)?.merged(function(&*value(1)?)?, first)?)
            }
            Permutations => {
                let members = value(0)?;
                let members = set(&members)?;
                self.orderings(members, |order| Function::on(members.clone(), order))?
            }
            Assert if self.truth(&parts[0], frame)? => Value::Bool(true),
            Assert => return Err(Halt::failed(format_args!("an assertion failed: {}", shown(&*value(1)?)))),
            ToString => {
                let is_listed = matches!(parts[0].bare().kind, Kind::Builtin(SetOf | Tuple));
                Value::Str(self.program.order.text(&*value(0)?, is_listed)?.into())
            }
            Last => self.all(parts, frame)?.pop().unwrap_or(Value::Bool(true)),
            True => self.all(parts, frame).map(|_| Value::Bool(true))?,
            Always | OtherTemporal => return Err(Halt::failed("a temporal formula has no value in a state")),
            Community(operator) => self.community(operator, parts, frame)?,
            _ => self.bag_operator(builtin, parts, frame)?,
        })
    }

    /// By insertion, as TLC sorts.
    pub fn sorted<'v>(&self, items: impl Iterator<Item = &'v Value>, before: &Code, frame: &Frame) -> Evaluated<Value> {
        let mut sorted = Items::new();
        for item in items {
            let mut place = sorted.len();
            while place > 0 && truth(&self.apply(before, frame, [item, &sorted[place - 1]])?)? {
                place -= 1;
            }
            sorted.insert(place, item.clone());
        }
        Ok(Value::Fn(Function::sequence(sorted)))
    }

    /// The set of what each order of the members makes.
    pub fn orderings(&self, members: &Set, make: impl Fn(Items) -> Function) -> Evaluated<Value> {
        check_members((1..=members.len()).try_fold(1, usize::checked_mul))?;
        let orders = members.iter().cloned().permutations(members.len());
        let functions = orders.map(|order| self.budget.admit(Value::Fn(make(order.into()))));
        Ok(Value::Set(Set::sorted(functions.try_collect()?)))
    }
}

fn arithmetic(builtin: Builtin, first: i64, second: i64) -> Evaluated<Value> {
    match builtin {
        Quotient if second == 0 => Err(Halt::failed("the divisor of \\div is 0")),
        Quotient => fitting((first * second.signum()).div_euclid(second.abs())),
        Remainder if second > 0 => fitting(first.rem_euclid(second)),
        Remainder => Err(Halt::failed(format_args!("the divisor of % must be positive, and is {second}"))),
        _ => match u32::try_from(second).map(|exponent| first.checked_pow(exponent)) {
            Ok(Some(power)) if (first, second) != (0, 0) => fitting(power),
            Ok(None) => {
                Err(Halt::failed(format_args!("overflow: {first}^{second} does not fit in TLC's 32-bit integers")))
            }
            _ => Err(Halt::failed(format_args!("{first}^{second} has no value"))),
        },
    }
}

fn empty(operator: &str) -> Halt {
    Halt::failed(format_args!("an empty sequence has no {operator}"))
}

fn tail(whole: &Value) -> Evaluated<Value> {
    match whole {
        Value::Str(text) if !text.is_empty() => sub_sequence(whole, 2, text.encode_utf16().count() as i64),
        _ if sequence(whole)?.is_empty() => Err(empty("Tail")),
        _ => Ok(Value::Fn(sequence(whole)?.tail())),
    }
}

fn concatenation(first: &Value, second: &Value) -> Evaluated<Value> {
    if let (Value::Str(first), Value::Str(second)) = (first, second) {
        return Ok(Value::Str([&**first, second].concat().into()));
    }
    let (start, end) = (sequence(first)?, sequence(second)?);
    Ok(match (start.len(), end.len()) {
        (0, _) => second.clone(),
        (_, 0) => first.clone(),
        _ => Value::Fn(start.appended(end.values().iter().cloned())),
    })
}

/// A string counts in Java's units.
fn sub_sequence(whole: &Value, first: i64, last: i64) -> Evaluated<Value> {
    let places = |length: usize| match () {
        _ if first > last => Ok(0..0),
        _ if first >= 1 && last <= length as i64 => Ok(first as usize - 1..last as usize),
        _ => Err(Halt::failed(format_args!("{first}..{last} is not within the domain of {}", shown(whole)))),
    };
    if let Value::Str(text) = whole {
        let units = Vec::from_iter(text.encode_utf16());
        return Ok(Value::Str(String::from_utf16(&units[places(units.len())?]).map_err(Halt::failed)?.into()));
    }
    let items = sequence(whole)?.values();
    let places = places(items.len())?;
    if places.len() == items.len() {
        return Ok(whole.clone());
    }
    Ok(Value::sequence(items.iter().skip(places.start).take(places.len()).cloned()))
}
