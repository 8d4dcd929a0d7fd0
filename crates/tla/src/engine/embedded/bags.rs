//! The operators of the module `Bags`. A bag is a function to positive integers.

use std::collections::BTreeMap;

use super::budget::check_members;
use super::code::Code;
use super::eval::Eval;
use super::failure::{Evaluated, Halt};
use super::frame::Frame;
use super::operators::{fitting, integer, set};
use crate::syntax::builtins::Builtin::{self, *};
use crate::{Function, Value};

pub fn bag(value: &Value) -> Evaluated<&Function> {
    match value {
        Value::Fn(bag) if bag.values().iter().all(|count| matches!(count, Value::Int(1..))) => Ok(bag),
        _ => Err(Halt::not_a("a bag", value)),
    }
}

fn copies(member: &Value, bag: &Function) -> Evaluated<i64> {
    bag.place(member)?.and_then(|place| bag.values().get(place)).map_or(Ok(0), integer)
}

fn sum(first: &Function, second: &Function) -> Evaluated<Function> {
    first.merged(second, |first, second| fitting(integer(first)? + integer(second)?))
}

fn difference(whole: &Function, taken: &Function) -> Evaluated<Function> {
    taken.iter().try_fold(whole.clone(), |rest, (member, count)| {
        let Some(place) = rest.place(&member)? else { return Ok(rest) };
        let left = copies(&member, &rest)? - integer(count)?;
        Ok(if left > 0 { rest.replaced(place, Value::Int(left)) } else { rest.without(place) })
    })
}

impl Eval<'_> {
    pub fn bag_operator(&self, builtin: Builtin, parts: &[Code], frame: &Frame) -> Evaluated<Value> {
        let value = |place: usize| self.value(&parts[place], frame);
        Ok(match builtin {
            EmptyBag => Value::sequence([]),
            IsBag => Value::Bool(bag(&*value(0)?).is_ok()),
            BagToSet => Value::Set(bag(&*value(0)?)?.domain()),
            SetToBag => {
                let members = set(&*value(0)?)?.clone();
                let ones = members.iter().map(|_| Value::Int(1)).collect();
                Value::Fn(Function::on(members, ones))
            }
            InBag => Value::Bool(copies(&*value(0)?, bag(&*value(1)?)?)? > 0),
            Copies => Value::Int(copies(&*value(0)?, bag(&*value(1)?)?)?),
            BagSum => Value::Fn(sum(bag(&*value(0)?)?, bag(&*value(1)?)?)?),
            BagDifference => Value::Fn(difference(bag(&*value(0)?)?, bag(&*value(1)?)?)?),
            IsSubBag => Value::Bool(difference(bag(&*value(0)?)?, bag(&*value(1)?)?)?.is_empty()),
            BagSize => fitting(bag(&*value(0)?)?.values().iter().map(integer).sum::<Evaluated<_>>()?)?,
            BagUnion => {
                let empty = Function::new(Vec::new());
                Value::Fn(set(&*value(0)?)?.iter().try_fold(empty, |all, each| sum(&all, bag(each)?))?)
            }
            BagOfAll => {
                let mut counts = BTreeMap::new();
                for (member, count) in bag(&*value(1)?)?.iter() {
                    *counts.entry(self.apply(&parts[0], frame, [&member])?).or_default() += integer(count)?;
                }
                let entries = counts.into_iter().map(|(image, count)| Ok((image, fitting(count)?)));
                Value::Fn(Function::new(entries.collect::<Evaluated<_>>()?))
            }
            SubBags => self.sub_bags(bag(&*value(0)?)?)?,
            _ => return Err(Halt::failed("the embedded engine does not evaluate this operator")),
        })
    }

    fn sub_bags(&self, whole: &Function) -> Evaluated<Value> {
        let mut all = vec![Function::new(Vec::new())];
        for (member, count) in whole.iter() {
            let (count, known) = (integer(count)?, all.len());
            check_members(known.checked_mul(count as usize + 1))?;
            for (count, place) in itertools::iproduct!(1..=count, 0..known) {
                self.budget.spend(whole.len())?;
                all.push(sum(&all[place], &Function::new(vec![(member.clone(), Value::Int(count))]))?);
            }
        }
        Ok(Value::set(all.into_iter().map(Value::Fn)))
    }
}
