//! The operators of the community modules that are evaluated here, as TLC evaluates them in Java.

use itertools::Itertools;

use super::bags::bag;
use super::budget::check_members;
use super::code::Code;
use super::eval::{Eval, outside_domain};
use super::failure::{Evaluated, Halt, shown};
use super::frame::Frame;
use super::operators::{function, integer, sequence, set, truth};
use super::set_forms::any;
use crate::syntax::community::Native::{self, *};
use crate::{Function, Set, Value};

impl Eval<'_> {
    #[inline(never)]
    pub fn community(&self, native: Native, parts: &[Code], frame: &Frame) -> Evaluated<Value> {
        let value = |place: usize| self.value(&parts[place], frame);
        let combine = |first: &Value, second: &Value| self.apply(&parts[0], frame, [first, second]);
        let passes = |item: &Value| truth(&self.apply(&parts[parts.len() - 1], frame, [item])?);
        Ok(match native {
            FoldLeft => {
                let base = value(1)?.into_owned();
                sequence(&*value(2)?)?.values().iter().try_fold(base, |so_far, item| combine(&so_far, item))?
            }
            FoldRight => {
                let (items, base) = (value(1)?, value(2)?.into_owned());
                let items = sequence(&items)?.values().iter().collect_vec();
                items.into_iter().try_rfold(base, |so_far, item| combine(item, &so_far))?
            }
            FoldSet => {
                let base = value(1)?;
                self.in_order(set(&*value(2)?)?, |members| {
                    members.iter().try_fold((*base).clone(), |so_far, member| combine(member, &so_far))
                })?
            }
            FoldFunctionOnSet => {
                let (base, whole) = (value(1)?, value(2)?);
                let at = |key: &Value| function(&whole)?.get(key).ok_or_else(|| outside_domain(key));
                self.in_order(set(&*value(3)?)?, |keys| {
                    keys.iter().try_fold((*base).clone(), |so_far, key| combine(at(key)?, &so_far))
                })?
            }
            FoldBag => {
                let (base, whole) = (value(1)?, value(2)?);
                let whole = bag(&whole)?;
                let copies =
                    |member: &Value| whole.get(member).and_then(|count| integer(count).ok()).unwrap_or(0) as usize;
                self.in_order(&whole.domain(), |members| {
                    let mut all = members.iter().flat_map(|member| std::iter::repeat_n(member, copies(member)));
                    all.try_fold((*base).clone(), |so_far, member| combine(&so_far, member))
                })?
            }
            SetToSeq => {
                self.in_order(set(&*value(0)?)?, |members| Ok(Value::sequence(members.iter().copied().cloned())))?
            }
            SetToSortSeq => {
                self.in_order(set(&*value(0)?)?, |members| self.sorted(members.iter().copied(), &parts[1], frame))?
            }
            SetToSeqs => self.orderings(set(&*value(0)?)?, Function::sequence)?,
            Contains => {
                let (items, wanted) = (value(0)?, value(1)?);
                Value::Bool(any(sequence(&items)?.values(), |item| Ok(item.equals(&wanted)?))?)
            }
            IsPrefix => Value::Bool(is_prefix(&*value(0)?, &*value(1)?)?),
            SelectInSubSeq | SelectLastInSubSeq => {
                let (items, first, last) = (value(0)?, integer(&*value(1)?)?, integer(&*value(2)?)?);
                let items = sequence(&items)?;
                let at = |place: i64| items.get(&Value::Int(place)).ok_or_else(|| outside_domain(&Value::Int(place)));
                if first <= last {
                    at(first).and(at(last))?;
                }
                for place in (first..=last).map(|it| if native == SelectInSubSeq { it } else { first + last - it }) {
                    if passes(at(place)?)? {
                        return Ok(Value::Int(place));
                    }
                }
                Value::Int(0)
            }
            Max | Min => {
                let members = value(0)?;
                let numbers: Vec<_> = set(&members)?.iter().map(integer).try_collect()?;
                let end = if native == Max { numbers.last() } else { numbers.first() };
                Value::Int(*end.ok_or_else(|| Halt::failed("an empty set has no greatest or least member"))?)
            }
            KSubset => {
                let (size, whole) = (integer(&*value(0)?)?, value(1)?);
                self.subsets_of_size(set(&whole)?, usize::try_from(size).unwrap_or(usize::MAX))?
            }
            IsInjective => {
                let whole = value(0)?;
                let values = function(&whole)?.values();
                Value::Bool(Set::checked(values.iter().cloned().collect())?.len() == values.len())
            }
        })
    }

    /// Does work that takes the members in TLC's order. Where that order is not known, the result must be the same
    /// forwards, backwards and from the middle.
    fn in_order(&self, members: &Set, work: impl Fn(&[&Value]) -> Evaluated<Value>) -> Evaluated<Value> {
        if let Some(sorted) = self.program.order.sorted(members) {
            return work(&sorted);
        }
        let mut order = members.iter().collect_vec();
        let result = work(&order)?;
        order.reverse();
        let mut agrees = work(&order)? == result;
        if agrees && order.len() > 2 {
            order.rotate_left(members.len() / 2);
            agrees = work(&order)? == result;
        }
        let members = Value::Set(members.clone());
        let unknown = || Halt::failed(format_args!("only TLC knows in which order it takes {}", shown(&members)));
        if agrees { Ok(result) } else { Err(unknown()) }
    }

    fn subsets_of_size(&self, whole: &Set, size: usize) -> Evaluated<Value> {
        let Some(rest) = whole.len().checked_sub(size) else { return Ok(Value::set([])) };
        check_members(
            (0..size.min(rest))
                .try_fold(1_usize, |count, taken| Some(count.checked_mul(whole.len() - taken)? / (taken + 1))),
        )?;
        let subsets = whole
            .iter()
            .cloned()
            .combinations(size)
            .map(|part| self.budget.admit(Value::Set(Set::sorted(part.into()))));
        Ok(Value::Set(Set::sorted(subsets.try_collect()?)))
    }
}

fn is_prefix(start: &Value, whole: &Value) -> Evaluated<bool> {
    if let (Value::Str(start), Value::Str(whole)) = (start, whole) {
        return Ok(whole.starts_with(&**start));
    }
    let (start, whole) = (sequence(start)?.values(), sequence(whole)?.values());
    Ok(start.len() <= whole.len() && !any(start.iter().zip(whole), |(own, other)| Ok(!own.equals(other)?))?)
}
