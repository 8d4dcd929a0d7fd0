//! The starter model's rules: what can be made and deleted, and nothing else.

use super::selection::Deed;
use super::starter_model::{Action, Starter};
use crate::learn::rules::formula::{Term, Test};
use crate::learn::rules::model::{Change, Entry, Head, Model, Part, Rule, Update};
use crate::learn::rules::vocabulary::{GONE, Nature, Sort, Type, Value, Variable, Vocabulary};

const MADE: Value = GONE + 1;

pub const PREFACE: &str = "\
A first model, made from an OpenAPI document. It knows what can be made and deleted, and no business rule.
`tlafuzz learn` finds those from the running service.
An action's guard says when the service may say yes: a success where it is false is a finding.
A thing whose status is the name of an action last had that one succeed.

To tighten it by hand, take one action at a time:
1. Narrow its guard to the real rule, and add variables for what the rule depends on, such as who owns a thing.
2. Once the guard is exact, remove the action's may_refuse in tlafuzz.toml: a wrong refusal is then a finding too.
3. Compare what a response shows with the model, by the action's expect.";

fn set_to(variable: usize, at: Option<Term>, tests: Vec<Test>, value: Value) -> Update {
    Update {
        variable,
        entry: at.map_or(Entry::Only, Entry::At),
        change: Change::Cases(vec![(tests, Term::Value(value))]),
    }
}

fn is_write(action: &Action) -> bool {
    !matches!(action.pick.deed, Deed::Read | Deed::OtherRead)
}

impl Starter<'_> {
    /// A kind's place is that of its sort, and of its status.
    pub fn model(&self) -> Model {
        let mut vocabulary = Vocabulary { sorts: self.sorts.clone(), variables: Vec::new() };
        for (kind, lifecycle) in self.lifecycles.iter().enumerate() {
            let words = ["none", "deleted", "made"].into_iter().map(str::to_owned).chain(lifecycle.verbs.clone());
            vocabulary.variables.push(Variable::new(
                &lifecycle.variable,
                Some(kind),
                Type::Word(words.collect()),
                Nature::Status,
            ));
            vocabulary.sorts[kind] = Sort { status: Some(kind), ..self.sorts[kind].clone() };
        }
        for (kind, (parent, name)) in
            self.lifecycles.iter().enumerate().filter_map(|(kind, it)| Some((kind, it.parent.as_ref()?)))
        {
            let link = Variable::new(name, Some(kind), Type::Member(*parent), Nature::Link);
            vocabulary.variables.push(Variable { label: self.sorts[*parent].noun.clone(), ..link });
        }
        if self.lifecycles.is_empty() {
            let writes = self.actions.iter().filter(|action| is_write(action)).map(|action| action.name.clone());
            let words = Type::Word(["none".to_owned()].into_iter().chain(writes).collect());
            vocabulary.variables.push(Variable::new("lastWrite", None, words, Nature::History));
        }
        let rules = self.actions.iter().map(|action| self.rule(&vocabulary, action)).collect();
        Model { declared: (0..vocabulary.variables.len()).collect(), vocabulary, rules, ..Model::default() }
    }

    fn rule(&self, vocabulary: &Vocabulary, action: &Action) -> Rule {
        let (deed, params) = (action.pick.deed, &action.params);
        let head = Head {
            name: action.name.clone(),
            request: action.operation.line(),
            params: params.clone(),
            ..Head::default()
        };
        let mut rule = Rule { guard: head.premises(vocabulary), head, ..Rule::default() };
        let word =
            |variable: usize| vocabulary.words(variable).iter().position(|it| *it == action.name).map(|it| it as Value);
        let link = |kind: usize| {
            vocabulary.variables.iter().position(|it| it.index == Some(kind) && it.nature == Nature::Link)
        };
        let thing = |part| rule.head.slot_of(part).map(|slot| (Term::Name(slot, params[slot].sort), params[slot].sort));
        let (made, named) = (thing(Part::Made), thing(Part::Named));
        if let Some((new, kind)) = made {
            rule.updates.push(set_to(kind, Some(new.clone()), Vec::new(), MADE));
            let holding = |(variable, (parent, _)): (usize, (Term, usize))| Update {
                variable,
                entry: Entry::At(new),
                change: Change::Cases(vec![(Vec::new(), parent)]),
            };
            rule.updates.extend(link(kind).zip(named.clone()).map(holding));
        }
        let outwards = |(thing, kind): &(Term, usize)| {
            Some((Term::cell(link(*kind)?, Some(thing.clone())), self.lifecycles[*kind].parent.as_ref()?.0))
        };
        for (depth, (thing, kind)) in std::iter::successors(named, outwards).enumerate() {
            let (lifecycle, status) = (&self.lifecycles[kind], Term::cell(kind, Some(thing.clone())));
            match word(kind) {
                _ if deed == Deed::Read && depth == 0 && lifecycle.stays_deleted => {
                    rule.remarks.push(
                        "Claims that a deleted thing is gone. If the service only marks it, allow \"deleted\"."
                            .to_owned(),
                    );
                    rule.guard = vec![Test::In(status, vocabulary.living(kind))];
                }
                _ if !is_write(action) => {}
                Some(verb) if verb > MADE => rule.updates.push(set_to(kind, Some(thing), Vec::new(), verb)),
                _ if deed == Deed::Delete && depth == 0 => {
                    rule.updates.push(set_to(kind, Some(thing), Vec::new(), GONE))
                }
                // A write that succeeds may have brought a deleted thing back.
                _ if lifecycle.can_be_deleted => {
                    rule.updates.push(set_to(kind, Some(thing), vec![Test::In(status, vec![GONE])], MADE))
                }
                _ => {}
            }
        }
        if self.lifecycles.is_empty() {
            rule.updates.extend(word(0).map(|own| set_to(0, None, Vec::new(), own)));
        }
        rule
    }
}
