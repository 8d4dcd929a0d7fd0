//! Evaluates the expressions that make sets and range over them. Like TLC, it builds a set only where it must.

use std::borrow::Cow;

use itertools::Itertools;

use super::budget::check_members;
use super::code::{Code, Kind};
use super::eval::Eval;
use super::failure::{Evaluated, Halt, Why, shown};
use super::frame::{Found, Frame};
use super::operators::{self, function};
use super::set_forms::SetForm::{self, Built};
use super::set_forms::{any, union_of_all};
use crate::syntax::ast::Binder;
use crate::syntax::builtins::Builtin;
use crate::value::Items;
use crate::{Function, Set, Value};

impl Eval<'_> {
    #[inline]
    pub fn describe<'a>(&'a self, code: &'a Code, frame: &'a Frame<'a>) -> Evaluated<SetForm<'a>> {
        match &code.kind {
            Kind::Once(kept) if let Some(value) = kept.get() => Ok(Built(Cow::Borrowed(value))),
            Kind::Literal(_) | Kind::Variable(_) | Kind::Field(..) => self.value(code, frame).map(Built),
            _ => self.describe_form(code, frame).and_then(SetForm::checked).map_err(|halt| halt.at(code)),
        }
    }

    fn describe_form<'a>(&'a self, code: &'a Code, frame: &'a Frame<'a>) -> Evaluated<SetForm<'a>> {
        let parts = &*code.parts;
        let inner = || self.budget.deeper(|| self.describe(&parts[0], frame));
        Ok(match &code.kind {
            Kind::Once(kept) => match inner()? {
                Built(value) => Built(Cow::Borrowed(kept.get_or_init(|| value.into_owned()))),
                form => form,
            },
            Kind::Slot(address) if let Found::Lazy(lazy, frame) = frame.find(*address) => match self.kept(lazy) {
                Some(value) => Built(Cow::Borrowed(value)),
                None => match self.forcing(lazy, || self.describe(lazy.code, frame))? {
                    (Built(value), true) => Built(Cow::Borrowed(lazy.value.get_or_init(|| value.into_owned()))),
                    (form, _) => form,
                },
            },
            Kind::Remembered(memory) if let Some(key) = self.memory_key(memory) => match self.recall(memory, key) {
                Some(value) => Built(Cow::Owned(value)),
                None => inner().inspect(|form| {
                    if let Built(value) = form {
                        self.remember(memory, key, value);
                    }
                })?,
            },
            Kind::Remembered(_) | Kind::Same => inner()?,
            Kind::Call(callee) if parts.is_empty() => {
                let (operator, home) = self.callee(*callee, frame);
                self.budget.deeper(|| self.describe(&operator.body, home))?
            }
            Kind::Call(_) | Kind::CallSlot(_) | Kind::Let => {
                let form = self.enter(code, frame, |body, frame| Ok(self.describe(body, frame)?.detached()))?;
                form.unwrap_or(SetForm::Deferred(code, frame))
            }
            Kind::Records(fields) => SetForm::Records(Some(fields.clone()), self.describe_all(parts, frame)?),
            Kind::Binding(Binder::Filter) => {
                let (set, test) = (self.describe(&parts[0], frame)?, &parts[1]);
                if !set.is_listed() {
                    return Ok(SetForm::Filtered(set.into(), test, frame));
                }
                self.filtered(&set, |member| frame.with(member, |frame| self.truth(test, frame)))?
            }
            Kind::Builtin(Builtin::Case) => self.describe(self.arm(code, frame)?, frame)?,
            Kind::Builtin(builtin) if builtin.forms_set() => self.describe_builtin(*builtin, parts, frame)?,
            _ => Built(self.value(code, frame)?),
        })
    }

    fn describe_all<'a>(&'a self, parts: &'a [Code], frame: &'a Frame<'a>) -> Evaluated<Vec<SetForm<'a>>> {
        parts.iter().map(|part| self.describe(part, frame)).collect()
    }

    fn describe_builtin<'a>(
        &'a self,
        builtin: Builtin,
        parts: &'a [Code],
        frame: &'a Frame<'a>,
    ) -> Evaluated<SetForm<'a>> {
        let set = |place: usize| self.describe(&parts[place], frame);
        Ok(match builtin {
            Builtin::Range => SetForm::Range(self.integer(&parts[0], frame)?, self.integer(&parts[1], frame)?),
            Builtin::Domain => match function(&*self.value(&parts[0], frame)?)? {
                sequence if sequence.is_sequence() => SetForm::Range(1, sequence.len() as i64),
                function => SetForm::built(function.domain()),
            },
            Builtin::Naturals => SetForm::Naturals,
            Builtin::Integers => SetForm::Integers,
            Builtin::Strings => SetForm::Strings,
            Builtin::Sequences => SetForm::Sequences(set(0)?.into()),
            Builtin::Subsets => SetForm::Subsets(set(0)?.into()),
            Builtin::Functions => SetForm::Functions([set(0)?, set(1)?].into()),
            Builtin::Product => SetForm::Records(None, self.describe_all(parts, frame)?),
            Builtin::UnionOfAll => self.describe_union(&parts[0], frame)?,
            Builtin::Tuples => self.of_tuples(set(0)?, self.integer(&parts[1], frame)?)?,
            Builtin::FirstBound => {
                let first = set(0)?;
                parts[1..].iter().try_for_each(|later| self.describe(later, frame).map(drop))?;
                first
            }
            _ => self.combine(builtin, [set(0)?, set(1)?])?,
        })
    }

    /// `\cup`, `\cap` or `\`.
    fn combine<'a>(&self, builtin: Builtin, [first, second]: [SetForm<'a>; 2]) -> Evaluated<SetForm<'a>> {
        let built = |set: Set| self.budget.admit(Value::Set(set)).map(|set| Built(Cow::Owned(set)));
        match (builtin, &first, &second) {
            (Builtin::Union, Built(first), Built(second)) => {
                built(operators::set(first)?.union(operators::set(second)?)?)
            }
            (Builtin::Union, ..) if first.is_listed() && second.is_listed() => {
                built(self.build(&first)?.union(&self.build(&second)?)?)
            }
            (Builtin::Union, ..) => {
                let parts = |form| if let SetForm::Union(parts) = form { parts } else { vec![form] };
                Ok(SetForm::Union([first, second].into_iter().flat_map(parts).collect()))
            }
            (Builtin::Difference, Built(first), Built(second)) => {
                built(operators::set(first)?.difference(operators::set(second)?)?)
            }
            (Builtin::Difference, ..) if first.is_listed() => {
                self.filtered(&first, |it| Ok(!self.contains(&second, it)?))
            }
            (Builtin::Difference, ..) => Ok(SetForm::Difference([first, second].into())),
            (_, SetForm::Range(low, high), SetForm::Range(start, end)) => {
                Ok(SetForm::Range(*low.max(start), *high.min(end)))
            }
            _ if first.is_listed() => self.filtered(&first, |member| self.contains(&second, member)),
            _ if second.is_listed() => self.filtered(&second, |member| self.contains(&first, member)),
            _ => Ok(SetForm::Intersection([first, second].into())),
        }
    }

    fn filtered<'a>(&self, set: &SetForm, keeps: impl FnMut(&Value) -> Evaluated<bool>) -> Evaluated<SetForm<'a>> {
        let set = self.build(set)?;
        self.budget.spend(set.len())?;
        set.filtered(keeps).map(SetForm::built)
    }

    fn of_tuples<'a>(&self, set: SetForm<'a>, length: i64) -> Evaluated<SetForm<'a>> {
        let is_other = |member: &Value| !operators::sequence(member).is_ok_and(|it| it.len() as i64 == length);
        if matches!(&set, SetForm::Records(None, sets) if sets.len() as i64 == length) {
            return Ok(set);
        }
        let built = self.build(&set)?;
        if let Some(other) = built.iter().find(|member| is_other(member)) {
            return Err(Halt::failed(format_args!("{} is not a tuple of {length}", shown(other))));
        }
        Ok(SetForm::built(built))
    }

    fn describe_union<'a>(&'a self, sets: &'a Code, frame: &'a Frame<'a>) -> Evaluated<SetForm<'a>> {
        // TLC builds the sets of a UNION to sort them.
        let finite = |set: &SetForm| match self.is_finite(set)? {
            true => Ok(()),
            false => Err(Halt::failed("an infinite set cannot be enumerated")),
        };
        let built = match (&sets.bare().kind, &*sets.bare().parts) {
            (Kind::Builtin(Builtin::SetOf), parts) => {
                let forms = self.describe_all(parts, frame)?;
                forms.iter().try_for_each(finite)?;
                if !forms.iter().all(SetForm::is_listed) {
                    return Ok(SetForm::Union(forms));
                }
                union_of_all(forms.iter().map(|form| self.build(form)))?
            }
            (Kind::Binding(Binder::Map), [over, body]) => {
                let over = self.build(&self.describe(over, frame)?)?;
                let listed = |frame: &Frame| {
                    let form = self.describe(body, frame)?;
                    if form.is_listed() { self.build(&form).map(Some) } else { finite(&form).map(|()| None) }
                };
                let all: Vec<_> = over.iter().map(|member| frame.with(member, listed)).try_collect()?;
                if all.iter().any(Option::is_none) {
                    return Ok(SetForm::Each(over, body, frame));
                }
                union_of_all(all.into_iter().flatten().map(Ok))?
            }
            _ => {
                union_of_all(operators::set(&*self.value(sets, frame)?)?.iter().map(|it| operators::set(it).cloned()))?
            }
        };
        self.budget.admit(Value::Set(built)).map(|set| Built(Cow::Owned(set)))
    }

    #[inline(never)]
    pub fn built_set(&self, code: &Code, frame: &Frame) -> Evaluated<Value> {
        match self.describe(code, frame)? {
            Built(value) => Ok(value.into_owned()),
            form => self.build(&form).map(Value::Set),
        }
    }

    #[inline]
    pub fn is_member(&self, value: &Value, set: &Code, frame: &Frame) -> Evaluated<bool> {
        self.contains(&self.describe(set, frame)?, value)
    }

    pub fn is_subset(&self, part: &Code, whole: &Code, frame: &Frame) -> Evaluated<bool> {
        let (part, whole) = (self.describe(part, frame)?, self.describe(whole, frame)?);
        Ok(!self.visit(&part, &mut |member| Ok(!self.contains(&whole, member)?))?)
    }

    pub fn cardinality(&self, set: &Code, frame: &Frame) -> Evaluated<usize> {
        let set = self.describe_range(set, frame)?;
        let count = set.count().map_or_else(|| self.build(&set).map(|built| built.len()), Ok)?;
        operators::fitting(count.try_into().unwrap_or(i64::MAX)).map(|_| count)
    }

    /// A set whose value is kept is built, if it can be.
    #[inline]
    pub fn describe_range<'a>(&'a self, set: &'a Code, frame: &'a Frame<'a>) -> Evaluated<SetForm<'a>> {
        match self.describe(set, frame)? {
            form @ (Built(_) | SetForm::Range(..)) => Ok(form),
            form if !matches!(set.kind, Kind::Once(_) | Kind::Slot(_))
                && !matches!(set.kind, Kind::Call(_) if set.parts.is_empty()) =>
            {
                Ok(form)
            }
            form => match self.value(set, frame) {
                Err(halt) if halt.why() == Why::Failed => Ok(form),
                built => built.map(Built),
            },
        }
    }

    /// Visits the members until a visit asks to stop, and says whether one did.
    #[inline]
    pub fn range_over(
        &self,
        set: &Code,
        frame: &Frame,
        mut visit: impl FnMut(&Value) -> Evaluated<bool>,
    ) -> Evaluated<bool> {
        match self.describe_range(set, frame)? {
            Built(members) => self.visit_built(&members, visit),
            SetForm::Range(low, high) => {
                any(low..=high, |number| self.budget.spend(1).and_then(|()| visit(&Value::Int(number))))
            }
            form => self.visit(&form, &mut visit),
        }
        .map_err(|halt| halt.at(set))
    }

    #[inline(never)]
    pub fn binding(&self, binder: Binder, code: &Code, frame: &Frame) -> Evaluated<Value> {
        let (set, body) = (&code.parts[0], &code.parts[1]);
        let mut values = Items::new();
        let mut add = |member: &Value| {
            values.push(frame.with(member, |frame| self.owned(body, frame))?);
            check_members(Some(values.len())).map(|_| false)
        };
        match binder {
            Binder::Exists | Binder::Forall => {
                let decisive = binder == Binder::Exists;
                let decides = |member: &Value| Ok(frame.with(member, |frame| self.truth(body, frame))? == decisive);
                Ok(Value::Bool(self.range_over(set, frame, decides)? == decisive))
            }
            Binder::Choose => self.choose(set, body, frame),
            Binder::Filter => self.built_set(code, frame),
            Binder::Map => {
                self.range_over(set, frame, add)?;
                self.budget.admit(Value::Set(Set::checked(values)?))
            }
            Binder::Function => {
                let function = match self.describe_range(set, frame)? {
                    form @ SetForm::Range(1, _) => {
                        check_members(form.count())?;
                        self.visit(&form, &mut add).map(|_| Function::sequence(values))?
                    }
                    form => {
                        let domain = self.build(&form).map_err(|halt| halt.at(set))?;
                        any(domain.iter(), add).map(|_| Function::on(domain, values))?
                    }
                };
                self.budget.admit(Value::Fn(function))
            }
        }
    }
}
