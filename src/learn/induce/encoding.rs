//! Which observed facts become variables, and each snapshot as a state of those.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::literals::DEEPEST;
use crate::learn::bind::plan::{CallKind, Plan};
use crate::learn::facts::{Example, Facts, Snapshot, Source, Spread, role_at};
use crate::learn::names::{Names, camel, quoted_field, spoken};
use crate::learn::rules::model::Part;
use crate::learn::rules::vocabulary::{
    GONE, MOST_MEMBERS, NOTHING, Nature, State, Type, UNMADE, Value, Variable, Vocabulary,
};
use crate::trace::Json;

const MOST_WORDS: usize = 12;
const MOST_COUNTS: usize = 40;
/// The status of an entity that exists, and shows none.
const PRESENT: &str = "present";
/// What a value is taken for that no earlier snapshot had.
const UNSEEN: Value = Value::MAX / 2;

#[derive(Default)]
pub struct Encoding {
    pub vocabulary: Vocabulary,
    /// By variable: the place of its source.
    pub sources: Vec<usize>,
    /// By kind: the source of its status, if that is more than its life.
    pub statuses: Vec<Option<usize>>,
    /// The kinds whose status is left out, since it changes in no known way.
    pub demoted: BTreeSet<usize>,
    /// By snapshot.
    pub states: Vec<State>,
}

/// By source.
fn values_by_source(facts: &Facts) -> Vec<Vec<&Json>> {
    let mut all = vec![BTreeSet::new(); facts.sources.len()];
    facts.snapshots.iter().flatten().for_each(|((source, _), value)| _ = all[*source].insert(*value));
    all.into_iter().map(|places| places.into_iter().map(|place| &facts.values[place]).collect()).collect()
}

fn words<'a>(values: &[&'a Json]) -> Option<Vec<&'a str>> {
    let words: Vec<_> = values.iter().map(|value| value.as_str()).collect::<Option<_>>()?;
    (words.len() <= MOST_WORDS).then(|| words.into_iter().sorted().collect())
}

fn type_of(plan: &Plan, values: &[&Json]) -> Option<Type> {
    let sort_of = |words: &[&str]| {
        let mut sorts = plan.sorts.iter().enumerate().skip(plan.kinds.len());
        sorts
            .find(|(_, sort)| words.iter().all(|word| sort.members.iter().any(|it| it == word)))
            .map(|(place, _)| place)
    };
    match values.first()? {
        Json::Bool(_) => values.iter().all(|it| it.is_boolean()).then_some(Type::Flag),
        Json::Number(_) => {
            (values.len() <= MOST_COUNTS && values.iter().all(|it| it.is_number())).then_some(Type::Count)
        }
        Json::Array(_) => {
            let lists: Vec<_> = values
                .iter()
                .map(|it| it.as_array().filter(|items| items.iter().all_unique()))
                .collect::<Option<_>>()?;
            let members = Vec::from_iter(lists.into_iter().flatten().filter_map(Json::as_str));
            sort_of(&members).filter(|_| !members.is_empty()).map(Type::Set)
        }
        _ => {
            let words = words(values)?;
            let own =
                || Type::Word(["none"].into_iter().chain(words.iter().copied()).unique().map(str::to_owned).collect());
            Some(sort_of(&words).map_or_else(own, Type::Member))
        }
    }
}

impl Encoding {
    /// The statuses of the `demoted` kinds are only their lives.
    pub fn new(plan: &Plan, facts: &mut Facts, demoted: &BTreeSet<usize>) -> Self {
        (0..plan.kinds.len()).for_each(|kind| _ = facts.sources.insert(Source::Life(kind)));
        let (facts, mut names) = (&*facts, plan.names.clone());
        let values = values_by_source(facts);
        let mut encoding = Self {
            vocabulary: Vocabulary { sorts: plan.sorts.clone(), variables: Vec::new() },
            demoted: demoted.clone(),
            ..Self::default()
        };
        encoding.add_statuses(plan, facts, &values, demoted);
        for (place, source) in facts.sources.iter().enumerate().sorted_by_key(|(_, source)| *source) {
            let variable = describe(plan, facts, (place, source), &values[place])
                .filter(|_| !encoding.statuses.contains(&Some(place)));
            encoding.sources.extend(variable.as_ref().map(|_| place));
            encoding.vocabulary.variables.extend(variable);
        }
        encoding.states = facts.snapshots.iter().map(|snapshot| encoding.state(facts, snapshot)).collect();
        encoding.drop_useless(facts, plan.users);
        encoding.find_marks(plan, facts);
        encoding.name(&mut names);
        encoding
    }

    fn add_statuses(&mut self, plan: &Plan, facts: &Facts, values: &[Vec<&Json>], demoted: &BTreeSet<usize>) {
        let lives = facts
            .sources
            .iter()
            .enumerate()
            .filter_map(|(place, it)| if let Source::Life(kind) = it { Some((*kind, place)) } else { None });
        let is_status = |name: &str| role_at(&plan.fields, &Vec::from_iter(name.split('.'))).is_status;
        let mut all = Vec::new();
        for (kind, life) in lives.sorted() {
            let is_total = |field: usize| {
                facts.snapshots.iter().all(|it| {
                    (0..MOST_MEMBERS).all(|member| {
                        it.contains_key(&(field, member))
                            || it.get(&(life, member)).is_none_or(|value| facts.values[*value] == false)
                    })
                })
            };
            let fields = facts.sources.iter().enumerate().filter_map(|(place, source)| match source {
                Source::Field(own, name) if *own == kind && is_status(name) && !demoted.contains(own) => {
                    let rank = (plan.kinds[kind].state_field.as_ref() != Some(name), name.len());
                    Some((rank, name, place, words(&values[place]).filter(|it| it.len() > 1 && is_total(place))?))
                }
                _ => None,
            });
            let (field, words) = fields.min().map_or((None, vec![PRESENT]), |(.., place, words)| (Some(place), words));
            self.statuses.push(field);
            all.push((kind, life, words));
        }
        let free = |words: [&'static str; 2]| words[usize::from(all.iter().any(|(.., own)| own.contains(&words[0])))];
        let absent = [free(["none", "(not made)"]), free(["deleted", "(gone)"])];
        for (kind, life, words) in &all {
            self.vocabulary.sorts[*kind].status = Some(self.sources.len());
            self.sources.push(*life);
            let words = Type::Word(absent.iter().chain(words).map(|it| (*it).to_owned()).collect());
            self.vocabulary.variables.push(Variable::new("status", Some(*kind), words, Nature::Status));
        }
    }

    pub fn state(&self, facts: &Facts, snapshot: &Snapshot) -> State {
        let at = |source: usize, member: usize| snapshot.get(&(source, member)).map(|value| &facts.values[*value]);
        let cell = |(variable, &source): (&Variable, &usize), member: usize| {
            let value = match variable.index {
                Some(kind) if variable.nature == Nature::Status => {
                    match at(source, member).map(|is_alive| *is_alive == true) {
                        Some(true) => self.statuses[kind]
                            .and_then(|field| at(field, member))
                            .map_or(Some(GONE + 1), |it| self.value(&variable.kind, it)),
                        is_alive => Some(is_alive.map_or(UNMADE, |_| GONE)),
                    }
                }
                Some(_) => {
                    return at(source, member)
                        .map_or(variable.initial[member], |it| self.value(&variable.kind, it).unwrap_or(UNSEEN));
                }
                None if member > 0 => Some(variable.initial[member]),
                None => (0..MOST_MEMBERS)
                    .find_map(|reader| at(source, reader))
                    .map_or(Some(variable.initial[0]), |it| self.value(&variable.kind, it)),
            };
            value.unwrap_or(UNSEEN)
        };
        State(
            self.vocabulary
                .variables
                .iter()
                .zip(&self.sources)
                .map(|it| std::array::from_fn(|member| cell(it, member)))
                .collect(),
        )
    }

    /// What a value of a response is in a variable of this type.
    pub fn value(&self, kind: &Type, value: &Json) -> Option<Value> {
        let place = |words: &[String], word: &Json| words.iter().position(|it| word == it).map(|place| place as Value);
        match (kind, value) {
            (Type::Flag, Json::Bool(is_so)) => Some((*is_so).into()),
            (Type::Count | Type::Member(_), Json::Number(number)) => number.as_i64()?.try_into().ok(),
            (Type::Word(words), _) => place(words, value),
            (Type::Member(sort), _) => place(&self.vocabulary.sorts[*sort].members, value),
            (Type::Set(sort), Json::Array(items)) => items
                .iter()
                .try_fold(0, |mask, item| Some(mask | 1 << place(&self.vocabulary.sorts[*sort].members, item)?)),
            _ => None,
        }
    }

    /// Those that never differ, start differently from trace to trace, or say what an earlier one says.
    fn drop_useless(&mut self, facts: &Facts, users: Option<usize>) {
        let mut kept = Vec::new();
        for (place, own) in self.vocabulary.variables.iter().enumerate() {
            let vocabulary = &self.vocabulary;
            let is_there = |state: &State, member: usize| {
                own.index.and_then(|sort| vocabulary.status(state, sort, member as Value)).is_none_or(|it| it > GONE)
            };
            let cells = || {
                self.states
                    .iter()
                    .flat_map(|state| vocabulary.entries(place).map(move |member| (state, member)))
                    .filter(|(it, member)| is_there(it, *member))
            };
            let repeats = |other: usize, (way, sort): &(Vec<usize>, Option<usize>)| {
                let (theirs, is_owner) = (&vocabulary.variables[other], matches!(own.kind, Type::Member(_)));
                let agrees = |(state, member): (&State, usize)| {
                    let at = way.iter().try_fold(member, |at, link| usize::try_from(state.0[*link][at]).ok());
                    is_owner && state.0[place][member] == NOTHING
                        || at.map(|at| state.0[other][at]) == Some(state.0[place][member])
                };
                theirs.index == *sort && theirs.kind == own.kind && (way.is_empty() || is_owner) && cells().all(agrees)
            };
            let ways = self.ways(own.index, &kept);
            // A parent that is always the same is still a link. An owner that is shows a role, and no ownership.
            let is_constant = !matches!(own.kind, Type::Member(sort) if Some(sort) != users)
                && cells().map(|(state, member)| state.0[place][member]).all_equal();
            let is_repeat = || kept.iter().any(|other| ways.iter().any(|link| repeats(*other, link)));
            let has_one_start = facts.starts.iter().map(|start| self.states[*start].0[place]).all_equal();
            if own.nature == Nature::Status || !is_constant && has_one_start && !is_repeat() {
                kept.push(place);
            }
        }
        self.sources = kept.iter().map(|place| self.sources[*place]).collect();
        self.vocabulary.variables = kept.iter().map(|place| self.vocabulary.variables[*place].clone()).collect();
        self.states.iter_mut().for_each(|state| state.0 = kept.iter().map(|place| state.0[*place]).collect());
        if let Some(start) = facts.starts.first() {
            self.vocabulary
                .variables
                .iter_mut()
                .zip(&self.states[*start].0)
                .for_each(|(variable, values)| variable.initial = *values);
        }
    }

    fn find_marks(&mut self, plan: &Plan, facts: &Facts) {
        let Vocabulary { sorts, variables } = &mut self.vocabulary;
        for Example { before, call, success } in facts.examples.keys() {
            let action = Some(&plan.actions[call.action]).filter(|it| it.call_kind == CallKind::Delete);
            let Some(((kind, member), after)) =
                action.and_then(|it| it.subject(&call.names).zip(success.as_ref()?.after))
            else {
                continue;
            };
            let mark = |(place, own): (usize, &Variable)| {
                let [old, new] = [*before, after].map(|state| self.states[state].0[place][member]);
                (own.index == Some(kind) && own.kind.is_switch() && old != new).then_some((place, old))
            };
            sorts[kind].mark = sorts[kind].mark.or_else(|| variables.iter().enumerate().find_map(mark));
        }
    }

    /// The chains of links from a sort, each with the sort that it leads to.
    fn ways(&self, from: Option<usize>, among: &[usize]) -> Vec<(Vec<usize>, Option<usize>)> {
        let (mut all, mut next) = (vec![(Vec::new(), from)], 0);
        while let Some((way, sort)) = all.get(next).filter(|(way, _)| way.len() < DEEPEST).cloned() {
            for &link in among {
                if let Variable { kind: Type::Member(to), nature: Nature::Link, index, .. } =
                    self.vocabulary.variables[link]
                    && index == sort
                {
                    all.push(([&way[..], &[link]].concat(), Some(to)));
                }
            }
            next += 1;
        }
        all
    }

    fn name(&mut self, names: &mut Names) {
        let Vocabulary { sorts, variables } = &mut self.vocabulary;
        for variable in variables {
            let holder = variable
                .index
                .map(|sort| &sorts[sort])
                .filter(|sort| sort.status.is_some())
                .map_or("", |sort| &sort.noun);
            variable.name = names.claim(&camel(&format!("{holder} {}", variable.name), "Value"));
        }
    }
}

/// `None` for a source that is no variable of its own.
fn describe(plan: &Plan, facts: &Facts, (place, source): (usize, &Source), values: &[&Json]) -> Option<Variable> {
    let users = || plan.users.map(Type::Member);
    // It has a value from the time that its entity is made.
    let nature = |kind: usize, otherwise| {
        let life = facts.sources.get_index_of(&Source::Life(kind)).unwrap_or_default();
        let is_set = |it: &Snapshot| {
            it.range((life, 0)..(life + 1, 0)).all(|((_, member), _)| it.contains_key(&(place, *member)))
        };
        if facts.snapshots.iter().all(is_set) { Nature::Link } else { otherwise }
    };
    let head = |action: &usize| &plan.actions[*action].head;

    let labelled = |label: String, variable: Variable| Variable {
        may_be_limit: plan.fields.of(&label).is_limit,
        label,
        ..variable
    };
    Some(match source {
        Source::Life(_) => return None,
        Source::Link(kind, name, other) => {
            let otherwise = if facts.shown_links.contains(&place) { Nature::Shown } else { Nature::History };
            Variable::new(name, Some(*kind), Type::Member(*other), nature(*kind, otherwise))
        }
        Source::Field(kind, name)
            if facts.links_in(*kind, name).next().is_some() && type_of(plan, values)?.is_presence() =>
        {
            return None;
        }
        Source::Field(kind, name) => match type_of(plan, values)? {
            member @ Type::Member(_) => {
                let label = if spoken(name).ends_with(" by") { quoted_field(name) } else { spoken(name) };
                labelled(label, Variable::new(name, Some(*kind), member, nature(*kind, Nature::Shown)))
            }
            other => labelled(quoted_field(name), Variable::new(name, Some(*kind), other, Nature::Shown)),
        },
        Source::Single(action, path, spread) => {
            let is_alike = |it: &Snapshot| it.range((place, 0)..(place + 1, 0)).map(|(_, value)| value).all_equal();
            let index = match spread {
                Spread::Members(sort) => Some(*sort),
                Spread::Readers => plan.users.filter(|_| !facts.snapshots.iter().all(is_alike)),
            };
            let own = path.last().filter(|name| !plan.fields.of(name).is_filler);
            let whole = head(action)
                .request
                .rsplit('/')
                .find(|it| !it.is_empty() && !it.contains('{'))
                .unwrap_or_default()
                .to_owned();
            let name = own.cloned().unwrap_or(whole);
            labelled(quoted_field(&name), Variable::new(&name, index, type_of(plan, values)?, Nature::Shown))
        }
        Source::Owner(kind) => Variable::new("creator", Some(*kind), users()?, nature(*kind, Nature::History)),
        Source::LastBy(kind, action) => labelled(
            format!("last caller of {}", head(action).name),
            Variable::new(&format!("{} by", head(action).name), Some(*kind), users()?, Nature::History),
        ),
        Source::Switch(kind, topic) => {
            let words = ["none"].into_iter().chain(words(values)?).map(str::to_owned).collect();
            Variable::new(&format!("last {topic} request"), *kind, Type::Word(words), Nature::History)
        }
        Source::Holders(kind, action) => {
            let topic = spoken(&plan.actions[*action].topic);
            let (name, label) = match head(action).slot_of(Part::Choice) {
                Some(_) => (topic.clone(), format!("set of {topic}")),
                None => (format!("{topic} by whom"), format!("set of callers of {}", head(action).name)),
            };
            labelled(label, Variable::new(&name, Some(*kind), Type::Set(plan.users?), Nature::History))
        }
        Source::Times(kind, action) => labelled(
            format!("count of {} requests", head(action).name),
            Variable::new(&format!("times {}", head(action).name), Some(*kind), Type::Count, Nature::History),
        ),
        Source::Picked(kind) => Variable::new(
            &format!("last picked {}", plan.sorts[*kind].noun),
            None,
            Type::Member(*kind),
            Nature::History,
        ),
    })
}
