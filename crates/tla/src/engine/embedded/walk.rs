//! Finds the states that a formula allows, taking its parts in TLC's order. Values come from the evaluator.

use std::sync::Arc;

use tla_checker::ast::{Env, Value as Native};

use super::evaluator::{Evaluator, cause_of};
use super::formula::{Formula, Parts, Purpose, Ranging, Shape};
use super::lower::{Lowering, Manner};
use super::operators::NO_CASE;
use super::program::Program;
use super::scope::Term;
use crate::{Reason, Value};

/// How many parts may be open at once. A `\A` opens one for each member.
const DEEPEST: usize = 50_000;

pub enum Halt {
    /// Enough has been seen.
    Found,
    Failed(String),
}

pub type Walked<T = ()> = Result<T, Halt>;

/// What to do with each way in which a formula holds.
pub type Then<'t, 'w> = &'t mut dyn FnMut(&mut Walk<'w>) -> Walked;

pub struct Walk<'w> {
    pub program: &'w Program,
    pub evaluator: &'w mut Evaluator,
    pub env: Env,
    pub purpose: Purpose,
    /// How many variables have a value, and how many conjuncts have held, on the way here.
    assigned: usize,
    pub held: usize,
    depth: usize,
    /// Set if the reason for a failure is wanted: the furthest so far.
    pub reason: Option<Option<Reason<Value>>>,
}

impl<'w> Walk<'w> {
    pub fn new(program: &'w Program, evaluator: &'w mut Evaluator, purpose: Purpose) -> Self {
        Self { program, evaluator, env: Env::new(), purpose, assigned: 0, held: 0, depth: 0, reason: None }
    }

    /// The names that assignments give values to.
    pub fn targets(&self) -> &[Arc<str>] {
        &self.evaluator.variables[usize::from(self.purpose != Purpose::InitialStates)]
    }

    pub fn failure(&self, term: &Term, cause: &str) -> Halt {
        let sources = &self.program.sources;
        Halt::Failed(format!(
            "{cause}, in `{}` at {}",
            base::text::clip(&sources.text(term.span()), 80),
            sources.place(term.span())
        ))
    }

    pub fn value(&mut self, formula: &Formula) -> Walked<Native> {
        let mut run = |manner| {
            let lower = || Lowering::new(self.program, self.evaluator, manner).lower(&formula.term);
            let code = formula.code[manner as usize].get_or_init(lower);
            self.evaluator.run(code, &mut self.env)
        };
        let value = run(Manner::Beforehand).or_else(|_| run(Manner::WhereUsed));
        value.map_err(|error| self.failure(&formula.term, &cause_of(&error)))
    }

    pub fn members(&mut self, set: &Formula) -> Walked<Arc<std::collections::BTreeSet<Native>>> {
        match self.value(set)? {
            Native::Set(members) => Ok(members),
            _ => Err(self.failure(&set.term, "this is not a set")),
        }
    }

    pub fn binding<T>(&mut self, name: &Arc<str>, value: Native, work: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.env.insert(name.clone(), value);
        let result = work(self);
        match outer {
            Some(outer) => self.env.insert(name.clone(), outer),
            None => self.env.remove(name),
        };
        result
    }

    pub fn shape<'f>(&mut self, formula: &'f Formula) -> &'f Shape {
        formula.shape(self.program, self.evaluator, self.purpose)
    }

    /// As a value, so that `\/` and `\E` stop at the first that holds.
    pub fn truth(&mut self, formula: &Formula) -> Walked<bool> {
        let parts = if formula.looks_ahead(self.program) { &self.shape(formula).1 } else { &Parts::Test };
        match parts {
            Parts::All(all) => self.finds(all, false, |walk, part| walk.truth(part)).map(|found| !found),
            Parts::Any(all) => self.finds(all, true, |walk, part| walk.truth(part)),
            Parts::Exists(ranging) => self.finds_member(ranging, true),
            Parts::Forall(ranging) => self.finds_member(ranging, false).map(|found| !found),
            Parts::Case(arms) => {
                self.arm(arms)?.map_or(Err(self.failure(&formula.term, NO_CASE)), |arm| self.truth(arm))
            }
            Parts::Implies(condition, then) => Ok(!self.truth(condition)? || self.truth(then)?),
            Parts::Not(inner) => self.truth(inner).map(|truth| !truth),
            Parts::Enabled(action) => self.is_enabled(action),
            _ => match self.value(formula)? {
                Native::Bool(truth) => Ok(truth),
                _ => Err(self.failure(&formula.term, "this is neither TRUE nor FALSE")),
            },
        }
    }

    fn finds<T>(
        &mut self,
        all: impl IntoIterator<Item = T>,
        wanted: bool,
        mut truth: impl FnMut(&mut Self, T) -> Walked<bool>,
    ) -> Walked<bool> {
        let mut truths = all.into_iter().map(|each| truth(self, each));
        truths.find(|truth| !matches!(truth, Ok(truth) if *truth != wanted)).transpose().map(|found| found.is_some())
    }

    fn finds_member(&mut self, Ranging { name, set, body }: &Ranging, wanted: bool) -> Walked<bool> {
        let members = self.members(set)?;
        self.finds(members.iter(), wanted, |walk, member| walk.binding(name, member.clone(), |walk| walk.truth(body)))
    }

    pub fn arm<'f>(&mut self, arms: &'f [Formula]) -> Walked<Option<&'f Formula>> {
        for arm in arms.chunks(2) {
            if arm.len() == 1 || self.truth(&arm[0])? {
                return Ok(arm.last());
            }
        }
        Ok(None)
    }

    fn is_enabled(&mut self, action: &Formula) -> Walked<bool> {
        let mut inner = Walk {
            env: self.env.clone(),
            depth: self.depth,
            ..Walk::new(self.program, self.evaluator, Purpose::NextStates)
        };
        inner.evaluator.variables[1].iter().for_each(|name| drop(inner.env.remove(name)));
        match inner.walk(action, &mut |_| Err(Halt::Found)) {
            Err(Halt::Found) => Ok(true),
            walked => walked.map(|()| false),
        }
    }

    pub fn walk(&mut self, formula: &Formula, then: Then<'_, 'w>) -> Walked {
        if self.depth == DEEPEST {
            return Err(self.failure(&formula.term, "the recursion is too deep, or never ends"));
        }
        self.depth += 1;
        let shape = self.shape(formula);
        let walked = self.walk_shape(shape, then);
        self.depth -= 1;
        walked
    }

    fn walk_shape(&mut self, Shape(whole, parts): &Shape, then: Then<'_, 'w>) -> Walked {
        match parts {
            Parts::All(all) => self.walk_all(all, then),
            Parts::Any(all) => {
                self.branching(whole, then, |walk, then| all.iter().try_for_each(|part| walk.walk(part, then)))
            }
            Parts::Exists(Ranging { name, set, body }) => {
                let members = self.members(set)?;
                self.branching(whole, then, |walk, then| {
                    members
                        .iter()
                        .try_for_each(|member| walk.binding(name, member.clone(), |walk| walk.walk(body, then)))
                })
            }
            Parts::Forall(ranging) => {
                let members = Vec::from_iter(self.members(&ranging.set)?.iter().cloned());
                self.walk_each(ranging, &members, then)
            }
            Parts::Case(arms) => match self.arm(arms)? {
                Some(arm) => self.walk(arm, then),
                None if self.reason.is_some() => self.blame(whole, false),
                None => Err(self.failure(&whole.term, NO_CASE)),
            },
            Parts::Implies(condition, part) => {
                if self.truth(condition)? {
                    self.walk(part, then)
                } else {
                    then(self)
                }
            }
            Parts::Assignment { variable, from, is_choice } if !self.env.contains_key(&self.targets()[*variable]) => {
                if !is_choice {
                    let value = self.value(from)?;
                    return self.assign(*variable, value, then);
                }
                let members = self.members(from)?;
                self.branching(whole, then, |walk, then| {
                    members.iter().try_for_each(|member| walk.assign(*variable, member.clone(), then))
                })
            }
            _ if self.truth(whole)? => self.pass(then),
            _ => self.blame(whole, false),
        }
    }

    pub fn walk_all(&mut self, all: &[Formula], then: Then<'_, 'w>) -> Walked {
        match all.split_first() {
            Some((first, rest)) => self.walk(first, &mut |walk| walk.walk_all(rest, then)),
            None => then(self),
        }
    }

    fn walk_each(&mut self, ranging: &Ranging, members: &[Native], then: Then<'_, 'w>) -> Walked {
        let Some((first, rest)) = members.split_first() else { return then(self) };
        self.binding(&ranging.name, first.clone(), |walk| {
            walk.walk(&ranging.body, &mut |walk| walk.walk_each(ranging, rest, then))
        })
    }

    /// Of the branches that give no variable a value, one is as good as all.
    fn branching(
        &mut self,
        whole: &Formula,
        then: Then<'_, 'w>,
        branches: impl FnOnce(&mut Self, Then<'_, 'w>) -> Walked,
    ) -> Walked {
        let (assigned, mut has_passed, mut has_held) = (self.assigned, false, false);
        let furthest = |walk: &Self| walk.reason.iter().flatten().map(|reason| reason.held).next();
        let before = furthest(self);
        branches(self, &mut |walk| {
            has_held = true;
            if walk.assigned == assigned && std::mem::replace(&mut has_passed, true) { Ok(()) } else { then(walk) }
        })?;
        // Where every branch fails at its first conjunct, none of them is more to blame than another.
        if has_held { Ok(()) } else { self.blame(whole, before < furthest(self)) }
    }

    fn assign(&mut self, variable: usize, value: Native, then: Then<'_, 'w>) -> Walked {
        let name = self.targets()[variable].clone();
        self.assigned += 1;
        let walked = self.binding(&name, value, |walk| walk.pass(then));
        self.assigned -= 1;
        walked
    }

    fn pass(&mut self, then: Then<'_, 'w>) -> Walked {
        self.held += 1;
        let walked = then(self);
        self.held -= 1;
        walked
    }
}
