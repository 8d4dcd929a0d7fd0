//! What responses show of the state: the fields that equal a variable, the members of a list, and derived counts.

use itertools::Itertools;

use super::effects::{condition, guarded, presumed_tie};
use super::evidence::Evidence;
use super::guards::scope;
use super::literals::{Table, rows};
use crate::learn::facts::{Source, Spread};
use crate::learn::rules::formula::{Case, Filter, Names, Term, Test};
use crate::learn::rules::model::Part;
use crate::learn::rules::vocabulary::{GONE, Nature, PRESENCE, Type, Value};
use crate::learn::toml_writer::field_of;

/// Fewer responses could agree by chance.
const LEAST_RESPONSES: usize = 3;

impl Evidence<'_> {
    /// The group whose size a count is in every state.
    pub fn definition(&self, variable: usize, usable: &[bool]) -> Option<Term> {
        let vocabulary = &self.encoding.vocabulary;
        let own =
            Some(&vocabulary.variables[variable]).filter(|it| it.kind == Type::Count && it.nature == Nature::Shown)?;
        let cells = self.encoding.states.iter().cartesian_product(vocabulary.entries(variable));
        let cases = cells.map(|(state, member)| Case { state, names: Names::default() }.with(0, member as Value));
        let is_there = |case: &Case| {
            own.index.and_then(|sort| vocabulary.status(case.state, sort, case.names[0])).is_none_or(|it| it > GONE)
        };
        let cases = Vec::from_iter(cases.filter(is_there));
        let values = Vec::from_iter(cases.iter().map(|case| case.state.0[variable][case.names[0] as usize]));
        if !values.iter().all(|value| (0..=2).contains(value)) {
            return None;
        }
        let usable = Vec::from_iter(
            vocabulary.variables.iter().zip(usable).map(|(it, is_usable)| *is_usable && it.kind != Type::Count),
        );
        let table =
            Table { vocabulary, usable: &usable, scope: Vec::from_iter(own.index.map(|sort| (sort, true))), cases };
        let at_least = [1, 2].map(|least| rows(values.iter().map(|value| *value >= least)));
        table.groups().into_iter().find(|group| group.at_least == at_least).map(|group| Term::Count(group.filter))
    }

    /// The cells that a response of the action may show, each with the name of the field that would.
    fn showable(&self, action: usize, variable: usize) -> Vec<(Term, &str)> {
        let (head, own) = (&self.plan.actions[action].head, &self.encoding.vocabulary.variables[variable]);
        let at = |slot: usize| Term::cell(variable, Some(Term::Name(slot, head.params[slot].sort)));
        let subject = head
            .subject
            .filter(|slot| Some(head.params[*slot].sort) == own.index && head.params[*slot].part != Part::Picked);
        let status = own.index.filter(|_| own.nature == Nature::Status).and_then(|kind| self.encoding.statuses[kind]);
        match &self.facts.sources[status.unwrap_or(self.encoding.sources[variable])] {
            Source::Field(_, name) => Vec::from_iter(subject.map(|slot| (at(slot), name.as_str()))),
            Source::Single(_, _, Spread::Members(sort)) if head.subject.is_none() => {
                let members = self.plan.sorts[*sort].members.iter().zip(0..);
                members.map(|(name, member)| (Term::cell(variable, Some(Term::Value(member))), name.as_str())).collect()
            }
            Source::Single(_, path, Spread::Readers) if head.subject.is_none() => {
                let cell = if own.index.is_some() {
                    head.slot_of(Part::Caller).map(at)
                } else {
                    Some(Term::cell(variable, None))
                };
                Vec::from_iter(cell.zip(path.last().map(String::as_str)))
            }
            _ => Vec::new(),
        }
    }

    /// Each cell that every response showed as it was after the step, with the expression for that field.
    pub fn shown(&self, action: usize, variables: impl Iterator<Item = usize>) -> Vec<(Term, String)> {
        let (vocabulary, own) = (&self.encoding.vocabulary, &self.plan.actions[action]);
        let successes = Vec::from_iter(self.successes(action));
        let Some((.., first)) = successes.first().filter(|_| successes.len() >= LEAST_RESPONSES) else {
            return Vec::new();
        };
        let field = |(term, name): (Term, &str)| {
            let agrees = |path: &&Vec<String>| {
                successes.iter().all(|&(case, after, success)| {
                    let shown = self.facts.responses[success.shown].iter().find(|(own, _)| own == *path);
                    let value = shown.and_then(|(_, value)| self.encoding.value(&term.kind(vocabulary), value));
                    value == Some(term.value(vocabulary, Case { state: after, ..case }))
                })
            };
            let paths = self.facts.responses[first.shown].iter().map(|(path, _)| path);
            let is_named = |path: &&Vec<String>| (0..path.len()).any(|start| path[start..].join(".") == name);
            let path = paths.filter(is_named).find(agrees)?;
            let shown = match field_of("body", path) {
                field if self.plan.fields.of(name).is_opaque && term.kind(vocabulary).is_presence() => {
                    format!("'{}' if {field} else '{}'", PRESENCE[1], PRESENCE[0])
                }
                field => field,
            };
            Some((term, shown))
        };
        let picked = |variable: usize| match &self.facts.sources[self.encoding.sources[variable]] {
            Source::Picked(kind) if own.kind() == Some(*kind) => {
                let (table, id) = (self.plan.kinds[*kind].id_table(), field_of("body", own.picked.as_ref()?));
                Some((Term::cell(variable, None), format!("key_of({table}, {id})")))
            }
            _ => None,
        };
        variables
            .flat_map(|variable| self.showable(action, variable).into_iter().filter_map(field).chain(picked(variable)))
            .collect()
    }

    /// The entities that a list holds, with the expression for those that it shows.
    pub fn listing(&self, action: usize, usable: &[bool]) -> Option<(Term, String)> {
        let (vocabulary, own) = (&self.encoding.vocabulary, &self.plan.actions[action]);
        let (sort, items) = own.listing.as_ref()?;
        let lists: Vec<_> =
            self.successes(action).map(|(case, _, success)| Some((case, success.listed?))).collect::<Option<_>>()?;
        let (slot, kind) = (own.head.params.len(), &self.plan.kinds[*sort]);
        let each = lists.iter().cartesian_product(vocabulary.members(*sort));
        let each =
            Vec::from_iter(each.map(|((case, mask), member)| (case.with(slot, member), mask >> member & 1 == 1)));
        let scope = scope(&own.head).into_iter().chain([(*sort, true)]).collect();
        let table = Table { vocabulary, usable, scope, cases: each.iter().map(|(case, _)| *case).collect() };
        let yes = Some(rows(each.iter().map(|(_, is_listed)| *is_listed)))
            .filter(|it| it.count_ones(..) >= LEAST_RESPONSES)?;
        let outcomes = each.iter().map(|(case, is_listed)| ((case.state, case.names), *is_listed)).into_group_map();
        if !outcomes.values().all(|all| all.iter().all_equal()) {
            return None;
        }
        // A deleted entity is taken to be in no list until one is seen there.
        let status = vocabulary.sorts[*sort].status?;
        let exists = Test::In(Term::cell(status, Some(Term::Name(slot, *sort))), vocabulary.living(status));
        let exists = Some(exists).filter(|test| yes.ones().all(|row| test.holds(vocabulary, table.cases[row])));
        let presumed = Vec::from_iter(exists.into_iter().chain(presumed_tie(&table, &yes)));
        let no = rows(each.iter().map(|(case, is_listed)| !is_listed && case.passes(vocabulary, &presumed)));
        let tests = guarded(&table, presumed.into_iter().chain(condition(&table, &yes, &no)?).collect(), None);
        let id = field_of("item", std::slice::from_ref(kind.id_field.as_ref()?));
        let shown = format!("keys_of({}, each({}, '{id}'))", kind.id_table(), field_of("body", items));
        (!id.contains(['\'', '\\'])).then_some((Term::Those(Filter { sort: *sort, slot, tests }), shown))
    }
}
