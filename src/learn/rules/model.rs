//! A model as data: a rule for each action, and the steps that they allow.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::formula::{Case, Names, Term, Test, is_made};
use super::vocabulary::{State, Type, UNMADE, Value, Variable, Vocabulary};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    Caller,
    /// An entity that the request names.
    Named,
    Made,
    /// An entity that the service chooses, and names in its reply.
    Picked,
    /// A value of an enum.
    Choice,
}

#[derive(Clone, Debug)]
pub struct Param {
    pub name: String,
    pub sort: usize,
    pub part: Part,
}

/// What is known of an action before any of its rules.
#[derive(Clone, Debug, Default)]
pub struct Head {
    pub name: String,
    /// `METHOD /path`, and the value that sets it apart from others of its operation.
    pub request: String,
    /// What it does to its subject, which `{}` stands for: "close {}".
    pub phrase: Option<String>,
    pub params: Vec<Param>,
    /// The parameter that it is about.
    pub subject: Option<usize>,
    /// The sort whose entities it lists.
    pub listed: Option<usize>,
    pub is_read: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Entry {
    /// Of a variable with no index.
    Only,
    At(Term),
    /// The slot after the parameters names each in turn.
    Each,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Change {
    /// The first whose tests hold gives the value. With none, it stays.
    Cases(Vec<(Vec<Test>, Term)>),
    /// Nothing in the state says which.
    OneOf(Vec<Value>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Update {
    pub variable: usize,
    pub entry: Entry,
    pub change: Change,
}

#[derive(Clone, Debug, Default)]
pub struct Rule {
    pub head: Head,
    pub guard: Vec<Test>,
    /// Tests that held at every success, and have been false too seldom to be claimed.
    pub doubts: Vec<Test>,
    /// Where one of these holds, the guard is a guess.
    pub untried: Vec<Test>,
    pub may_refuse: bool,
    pub updates: Vec<Update>,
    /// Each term, and the expression over the response that equals it.
    pub shows: Vec<(Term, String)>,
    pub remarks: Vec<String>,
    pub successes: usize,
    /// For each test of the guard, the refusals that it alone explains.
    pub refusals: Vec<usize>,
}

#[derive(Clone, Debug, Default)]
pub struct Model {
    pub vocabulary: Vocabulary,
    pub rules: Vec<Rule>,
    /// The variables that the spec declares.
    pub declared: BTreeSet<usize>,
    /// Variables that follow from the others. Slot 0 names the member.
    pub definitions: Vec<(usize, Term)>,
    /// For a count that nothing else keeps small: its least and its greatest value.
    pub bounds: Vec<(usize, Value, Value)>,
}

/// An action with its arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Call {
    pub action: usize,
    pub names: Names,
}

impl Head {
    /// What must hold for its request to be sent at all.
    pub fn premises(&self, vocabulary: &Vocabulary) -> Vec<Test> {
        let premise = |(slot, param): (usize, &Param)| match (param.part, is_made(vocabulary, slot, param.sort)?) {
            (Part::Made, Test::In(status, _)) => Some(Test::In(status, vec![UNMADE])),
            (_, made) => Some(made),
        };
        self.params.iter().enumerate().filter_map(premise).collect()
    }

    /// The arguments that it can be sent with. Entities that are yet to be made are alike, so only the first is.
    pub fn arguments(&self, vocabulary: &Vocabulary, state: &State) -> Vec<Names> {
        let mut all = vec![Names::default()];
        for (slot, param) in self.params.iter().enumerate() {
            let is_new = param.part == Part::Made;
            let fits = |member: &Value| {
                vocabulary.status(state, param.sort, *member).is_none_or(|it| (it == UNMADE) == is_new)
            };
            let members = vocabulary.members(param.sort).filter(fits).take(if is_new { 1 } else { usize::MAX });
            let named = |(names, member)| Case { state, names }.with(slot, member).names;
            all = all.into_iter().cartesian_product(members.collect_vec()).map(named).collect();
        }
        all
    }

    pub fn slot_of(&self, part: Part) -> Option<usize> {
        self.params.iter().position(|param| param.part == part)
    }
}

impl Update {
    pub fn cases(&self) -> &[(Vec<Test>, Term)] {
        if let Change::Cases(cases) = &self.change { cases } else { &[] }
    }

    /// The variables that it reads.
    pub fn inputs(&self) -> impl Iterator<Item = usize> {
        let place = if let Entry::At(term) = &self.entry { term.parts() } else { Vec::new() };
        let cases =
            self.cases().iter().flat_map(|(tests, value)| tests.iter().flat_map(Test::parts).chain(value.parts()));
        place.into_iter().chain(cases).filter_map(Term::variable)
    }
}

impl Rule {
    /// With its doubts taken for true.
    pub fn clauses(&self) -> impl Iterator<Item = &Test> {
        self.guard.iter().chain(&self.doubts)
    }

    /// Where several may follow, the first.
    pub fn successor(&self, vocabulary: &Vocabulary, case: Case) -> State {
        let mut next = case.state.clone();
        for Update { variable, entry, change } in &self.updates {
            let places = match entry {
                Entry::At(term) => usize::try_from(term.value(vocabulary, case)).map_or(0..0, |place| place..place + 1),
                Entry::Only | Entry::Each => vocabulary.entries(*variable),
            };
            for place in places {
                let case = case.with(self.head.params.len(), place as Value);
                let value = match change {
                    Change::OneOf(values) => values.first().copied(),
                    Change::Cases(cases) => cases
                        .iter()
                        .find(|(tests, _)| case.passes(vocabulary, tests))
                        .map(|(_, it)| it.value(vocabulary, case)),
                };
                value.into_iter().for_each(|value| next.0[*variable][place] = value);
            }
        }
        next
    }
}

impl Model {
    /// The calls that the rules allow in a state, each with the state after it.
    pub fn moves<'a>(&'a self, state: &'a State) -> impl Iterator<Item = (Call, State)> {
        let writes = self.rules.iter().enumerate().filter(|(_, rule)| !rule.updates.is_empty());
        writes.flat_map(move |(action, rule)| {
            let cases =
                rule.head.arguments(&self.vocabulary, state).into_iter().map(move |names| Case { state, names });
            let allowed = cases.filter(|case| case.passes(&self.vocabulary, rule.clauses()));
            allowed.map(move |case| (Call { action, names: case.names }, rule.successor(&self.vocabulary, case)))
        })
    }

    pub fn definition(&self, variable: usize) -> Option<&Term> {
        self.definitions.iter().find(|(own, _)| *own == variable).map(|(_, term)| term)
    }

    pub fn updates(&self) -> impl Iterator<Item = &Update> {
        self.rules.iter().flat_map(|rule| &rule.updates)
    }

    /// Every simple test, wherever it stands.
    pub fn atoms(&self) -> impl Iterator<Item = &Test> {
        let conditions = self.updates().flat_map(Update::cases).flat_map(|(tests, _)| tests);
        let terms = self
            .rules
            .iter()
            .flat_map(|rule| &rule.shows)
            .map(|(term, _)| term)
            .chain(self.definitions.iter().map(|(_, term)| term));
        self.rules
            .iter()
            .flat_map(|rule| &rule.guard)
            .chain(conditions)
            .flat_map(Test::atoms)
            .chain(terms.flat_map(Term::tests))
    }

    /// Whether it treats some member of a sort unlike the others.
    pub fn names_a_member(&self, sort: usize) -> bool {
        let variables = &self.vocabulary.variables;
        let holds = |kind: &Type| [Type::Member(sort), Type::Set(sort)].contains(kind);
        let is_given = |update: &Update| update.cases().iter().any(|(_, value)| matches!(value, Term::Value(_)));
        let starts_apart = |it: &Variable| {
            holds(&it.kind) && it.initial != Variable::new("", None, it.kind.clone(), it.nature).initial
                || it.index == Some(sort) && !it.initial[..self.vocabulary.sorts[sort].members.len()].iter().all_equal()
        };
        self.atoms().any(|test| matches!(test, Test::In(term, _) if holds(&term.kind(&self.vocabulary))))
            || self.updates().any(|update| holds(&variables[update.variable].kind) && is_given(update))
            || self.declared.iter().any(|variable| starts_apart(&variables[*variable]))
    }

    /// Whether any action changes anything.
    pub fn has_state(&self) -> bool {
        self.rules.iter().any(|rule| !rule.updates.is_empty())
    }
}
