//! Sets that are known by their form, such as `Nat` or `[S -> T]`: what is in them, and their members in turn.

use std::borrow::Cow;

use itertools::Itertools;

use super::budget::check_members;
use super::code::Code;
use super::eval::Eval;
use super::failure::{Evaluated, Halt, Why, shown};
use super::frame::Frame;
use super::operators::{self, sequence};
use crate::value::Items;
use crate::{Function, Set, Value};

const DEEPEST: usize = 200;

/// The plain parts have been evaluated, as TLC evaluates them before it asks for any member.
pub enum SetForm<'s> {
    Built(Cow<'s, Value>),
    Range(i64, i64),
    Naturals,
    Integers,
    Strings,
    Sequences(Box<Self>),
    Subsets(Box<Self>),
    Functions(Box<[Self; 2]>),
    /// For each field, its set. A product has no fields.
    Records(Option<Set>, Vec<Self>),
    Union(Vec<Self>),
    Intersection(Box<[Self; 2]>),
    Difference(Box<[Self; 2]>),
    /// With the test, which has the member in a frame.
    Filtered(Box<Self>, &'s Code, &'s Frame<'s>),
    /// `UNION {body : x \in set}`, by its set and its body.
    Each(Set, &'s Code, &'s Frame<'s>),
    /// A call or a `LET`, whose form lasts only as long as its frame. It is entered again for each question.
    Deferred(&'s Code, &'s Frame<'s>),
}

use SetForm::*;

/// Takes a member, and says whether to stop.
pub type Visit<'v> = &'v mut dyn FnMut(&Value) -> Evaluated<bool>;

impl SetForm<'_> {
    pub fn built(set: Set) -> Self {
        Built(Cow::Owned(Value::Set(set)))
    }

    /// Only a recursion makes a form so deep that the stack would not hold the questions about it.
    #[inline]
    pub fn checked(self) -> Evaluated<Self> {
        if matches!(self, Built(_)) || self.depth() <= DEEPEST {
            return Ok(self);
        }
        Err(Halt::new(Why::Exhausted, format_args!("a set's description is nested more than {DEEPEST} deep")))
    }

    fn depth(&self) -> usize {
        let parts = match self {
            Sequences(set) | Subsets(set) | Filtered(set, ..) => std::slice::from_ref(&**set),
            Functions(sets) | Intersection(sets) | Difference(sets) => &sets[..],
            Records(_, sets) | Union(sets) => sets,
            _ => &[],
        };
        1 + parts.iter().map(Self::depth).max().unwrap_or(0)
    }

    /// Itself, if it borrows no frame.
    pub fn detached<'o>(self) -> Option<SetForm<'o>> {
        let all = |forms: Vec<Self>| forms.into_iter().map(Self::detached).collect::<Option<Vec<_>>>();
        let both = |[first, second]: [Self; 2]| Some(Box::new([first.detached()?, second.detached()?]));
        Some(match self {
            Built(value) => Built(Cow::Owned(value.into_owned())),
            Range(low, high) => Range(low, high),
            Naturals => Naturals,
            Integers => Integers,
            Strings => Strings,
            Sequences(items) => Sequences(items.detached()?.into()),
            Subsets(whole) => Subsets(whole.detached()?.into()),
            Functions(sets) => Functions(both(*sets)?),
            Records(fields, sets) => Records(fields, all(sets)?),
            Union(sets) => Union(all(sets)?),
            Intersection(sets) => Intersection(both(*sets)?),
            Difference(sets) => Difference(both(*sets)?),
            Filtered(..) | Each(..) | Deferred(..) => return None,
        })
    }

    /// Whether TLC works out an operation on it at once. A long range is left as it is.
    pub fn is_listed(&self) -> bool {
        matches!(self, Built(_)) || matches!(self, Range(low, high) if high - low < 10_000)
    }

    /// How many members it has, where that is known without listing them.
    pub fn count(&self) -> Option<usize> {
        match self {
            Built(value) => operators::set(value).ok().map(|set| set.len()),
            Range(low, high) => Some(usize::try_from(high - low + 1).unwrap_or(0)),
            Subsets(whole) => Some(2_usize.saturating_pow(whole.count()?.try_into().ok()?)),
            Functions(sets) => Some(sets[1].count()?.saturating_pow(sets[0].count()?.try_into().ok()?)),
            Records(_, sets) => sets.iter().try_fold(1_usize, |count, set| Some(count.saturating_mul(set.count()?))),
            _ => None,
        }
    }
}

impl Eval<'_> {
    fn deferred<T>(&self, code: &Code, frame: &Frame, ask: impl FnOnce(&SetForm) -> Evaluated<T>) -> Evaluated<T> {
        self.enter(code, frame, |body, frame| ask(&self.describe(body, frame)?))
    }

    pub fn contains(&self, set: &SetForm, value: &Value) -> Evaluated<bool> {
        match (set, value) {
            (Built(set), _) => Ok(operators::set(set)?.search(value)?.is_ok()),
            (Union(sets), _) => any(sets, |set| self.contains(set, value)),
            (Intersection(sets), _) => Ok(self.contains(&sets[0], value)? && self.contains(&sets[1], value)?),
            (Difference(sets), _) => Ok(self.contains(&sets[0], value)? && !self.contains(&sets[1], value)?),
            (Filtered(set, test, frame), _) => {
                Ok(self.contains(set, value)? && frame.with(value, |frame| self.truth(test, frame))?)
            }
            (Each(over, set, frame), _) => {
                any(over.iter(), |it| frame.with(it, |frame| self.is_member(value, set, frame)))
            }
            (Deferred(code, frame), _) => self.deferred(code, frame, |set| self.contains(set, value)),
            (Range(low, high), Value::Int(number)) => Ok((low..=high).contains(&number)),
            (Range(low, high), _) if low > high => Ok(false),
            (Naturals, Value::Int(number)) => Ok(*number >= 0),
            (Integers, Value::Int(_)) | (Strings, Value::Str(_)) => Ok(true),
            (Subsets(whole), Value::Set(part)) => self.contains_all(whole, part.iter()),
            (Sequences(items), Value::Fn(_)) => self.contains_all(items, sequence(value)?.values().iter()),
            (Functions(sets), Value::Fn(function)) => {
                let domain = Value::Set(self.build(&sets[0])?);
                Ok(domain.equals(&Value::Set(function.domain()))?
                    && self.contains_all(&sets[1], function.values().iter())?)
            }
            (Records(fields, sets), Value::Fn(function)) if has_keys_like(function, fields.is_some()) => {
                let is_outside = |(set, value)| self.contains(set, value).map(|is_in| !is_in);
                let has_keys = function.len() == sets.len() && function.keys() == fields.as_ref();
                Ok(has_keys && !any(sets.iter().zip(function.values()), is_outside)?)
            }
            (_, Value::Model(_)) => Ok(false),
            _ => {
                Err(Halt::failed(format_args!("TLC cannot tell whether {} is in a set of another kind", shown(value))))
            }
        }
    }

    pub fn contains_all<'v>(&self, set: &SetForm, values: impl ExactSizeIterator<Item = &'v Value>) -> Evaluated<bool> {
        self.budget.spend(values.len())?;
        Ok(!any(values, |value| self.contains(set, value).map(|is_in| !is_in))?)
    }

    pub fn is_finite(&self, set: &SetForm) -> Evaluated<bool> {
        let are_finite = |sets: &[SetForm]| Ok(!any(sets, |set| self.is_finite(set).map(|is_finite| !is_finite))?);
        match set {
            Built(value) => operators::set(value).map(|_| true),
            Range(..) | Each(..) => Ok(true),
            Naturals | Integers | Strings | Sequences(_) => Ok(false),
            Subsets(whole) => self.is_finite(whole),
            Functions(sets) => are_finite(&**sets),
            Records(_, sets) | Union(sets) => are_finite(sets),
            Deferred(code, frame) => self.deferred(code, frame, |set| self.is_finite(set)),
            Filtered(set, ..) if self.is_finite(set)? => Ok(true),
            Intersection(sets) | Difference(sets) if self.is_finite(&sets[0])? => Ok(true),
            Intersection(sets) | Difference(sets) if self.is_finite(&sets[1])? => Ok(matches!(set, Intersection(_))),
            _ => Err(Halt::failed("TLC cannot tell whether this set is finite")),
        }
    }

    /// Visits each member once, and builds no more than it must. Says whether a visit asked to stop.
    pub fn visit(&self, set: &SetForm, visit: Visit) -> Evaluated<bool> {
        let mut made = |member: Value| visit(&self.budget.admit(member)?);
        match set {
            Built(set) => self.visit_built(set, visit),
            Range(low, high) => any(*low..=*high, |number| made(Value::Int(number))),
            Naturals | Integers | Strings | Sequences(_) => Err(Halt::failed("an infinite set cannot be enumerated")),
            Subsets(whole) => {
                any(self.build(whole)?.iter().cloned().powerset(), |part| made(Value::Set(Set::sorted(part.into()))))
            }
            Functions(sets) => {
                let domain = self.build(&sets[0])?;
                let values = if domain.is_empty() { Vec::new() } else { vec![self.build(&sets[1])?; domain.len()] };
                each_choice(&values, |values| made(Value::Fn(Function::on(domain.clone(), values))))
            }
            Records(fields, sets) => {
                let sets: Vec<_> = sets.iter().map(|set| self.build(set)).try_collect()?;
                each_choice(&sets, |values| match fields {
                    Some(fields) => made(Value::Fn(Function::on(fields.clone(), values))),
                    None => made(Value::Fn(Function::sequence(values))),
                })
            }
            Union(_) | Each(..) => self.visit_built(&Value::Set(self.build(set)?), visit),
            Intersection(sets) => {
                let [listed, other] = if self.is_finite(&sets[0])? { sets.each_ref() } else { [&sets[1], &sets[0]] };
                self.visit(listed, &mut |member| Ok(self.contains(other, member)? && visit(member)?))
            }
            Difference(sets) => self.visit(&sets[0], &mut |it| Ok(!self.contains(&sets[1], it)? && visit(it)?)),
            Filtered(set, test, frame) => self
                .visit(set, &mut |member| Ok(frame.with(member, |frame| self.truth(test, frame))? && visit(member)?)),
            Deferred(code, frame) => self.deferred(code, frame, |set| self.visit(set, visit)),
        }
    }

    #[inline]
    pub fn visit_built(&self, set: &Value, visit: impl FnMut(&Value) -> Evaluated<bool>) -> Evaluated<bool> {
        let members = operators::set(set)?;
        self.budget.spend(members.len())?;
        any(members.iter(), visit)
    }

    pub fn build(&self, set: &SetForm) -> Evaluated<Set> {
        let built = match set {
            Built(value) => return operators::set(value).cloned(),
            Deferred(code, frame) => return self.deferred(code, frame, |set| self.build(set)),
            Range(low, high) => {
                check_members(set.count()).map(|_| Set::sorted((*low..=*high).map(Value::Int).collect()))?
            }
            Union(sets) => union_of_all(sets.iter().map(|set| self.build(set)))?,
            Each(over, set, frame) => union_of_all(
                over.iter().map(|it| frame.with(it, |frame| operators::set(&*self.value(set, frame)?).cloned())),
            )?,
            _ => {
                let mut members = Items::with_capacity(check_members(set.count().or(Some(0)))?);
                self.visit(set, &mut |member| {
                    members.push(member.clone());
                    check_members(Some(members.len())).map(|_| false)
                })?;
                Set::new(members)
            }
        };
        self.budget.admit(Value::Set(built.clone())).map(|_| built)
    }
}

/// Stops at the first that is true, or that fails.
#[inline]
pub fn any<T>(all: impl IntoIterator<Item = T>, mut test: impl FnMut(T) -> Evaluated<bool>) -> Evaluated<bool> {
    for each in all {
        if test(each)? {
            return Ok(true);
        }
    }
    Ok(false)
}

pub fn union_of_all(mut sets: impl Iterator<Item = Evaluated<Set>>) -> Evaluated<Set> {
    let mut members = Items::new();
    let mut room = super::budget::MOST_MEMBERS;
    sets.try_for_each(|set| {
        members.extend(set?.iter().cloned());
        // The sets may overlap, so only what is left after sorting counts.
        if members.len() > room {
            members = Set::checked(std::mem::take(&mut members))?.iter().cloned().collect();
            room = check_members(Some(members.len()))? + super::budget::MOST_MEMBERS;
        }
        Ok::<_, Halt>(())
    })?;
    Ok(Set::checked(members)?)
}

/// Whether TLC can ask of it if it is in a set of records, or else in a product.
fn has_keys_like(function: &Function, is_record: bool) -> bool {
    let is_like =
        |key: Option<&Value>| matches!((key, is_record), (Some(Value::Str(_)), true) | (Some(Value::Int(_)), false));
    match function.keys() {
        Some(keys) => is_like(keys.get(0)) && is_like(keys.get(keys.len() - 1)),
        None => !is_record || function.is_empty(),
    }
}

/// Each way to take one member of each set.
fn each_choice(sets: &[Set], visit: impl FnMut(Items) -> Evaluated<bool>) -> Evaluated<bool> {
    let choices = sets.iter().map(|set| set.iter()).multi_cartesian_product();
    any(choices.map(|members| members.into_iter().cloned().collect()), visit)
}
