//! A model's rules in plain English.

use itertools::Itertools;

use super::formula::{Filter, Term, Test, is_made};
use super::model::{Change, Entry, Model, Param, Part, Rule, Update};
use super::tla_formula::Notation;
use super::vocabulary::{GONE, NOTHING, Nature, Type, UNMADE, Value, Variable};
use crate::learn::names::{plural, spoken, with_article};

const IT: &str = "it";

/// Words for the formulas of one rule.
#[derive(Clone)]
struct Voice<'a> {
    model: &'a Model,
    /// By slot.
    names: Vec<String>,
    /// What the slot that is "it" is called where that could be taken for another entity.
    subject: String,
}

pub fn capitalized(text: &str) -> String {
    let mut letters = text.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}

fn series(mut items: Vec<String>, word: &str) -> String {
    let last = items.pop().unwrap_or_default();
    if items.is_empty() { last } else { format!("{} {word} {last}", items.join(", ")) }
}

impl Model {
    fn voice(&self, Rule { head, .. }: &Rule) -> Voice<'_> {
        let name = |(slot, param): (usize, &Param)| match param.part {
            Part::Named | Part::Picked | Part::Made if head.subject == Some(slot) && head.phrase.is_some() => {
                IT.to_owned()
            }
            Part::Made => format!("the new {}", spoken(&param.name)),
            // Its subject may have one of that kind already.
            Part::Named if head.subject.is_some_and(|own| own != slot && head.params[own].part == Part::Named) => {
                format!("the given {}", spoken(&param.name))
            }
            _ => format!("the {}", spoken(&param.name)),
        };
        let subject = head.subject.map(|slot| format!("this {}", spoken(&head.params[slot].name))).unwrap_or_default();
        Voice { model: self, names: head.params.iter().enumerate().map(name).collect(), subject }
    }

    /// "You can close a ticket".
    fn lead(&self, Rule { head, .. }: &Rule) -> String {
        match head.subject.map(|slot| &self.vocabulary.sorts[head.params[slot].sort]).zip(head.phrase.as_ref()) {
            Some((sort, phrase)) => {
                format!("You can {}", phrase.replacen("{}", &with_article(&spoken(&sort.noun)), 1))
            }
            None if let Some(sort) = head.listed => {
                format!("You can list {}", plural(&spoken(&self.vocabulary.sorts[sort].noun)))
            }
            None => format!("{} succeeds", head.name),
        }
    }

    /// A sentence for each test of a guard that says more than that the request can be sent, with its place.
    pub fn conditions(&self, rule: &Rule) -> Vec<(Option<usize>, String)> {
        let (voice, lead, premises) = (self.voice(rule), self.lead(rule), rule.head.premises(&self.vocabulary));
        let claims = rule.guard.iter().enumerate().filter(|(_, test)| !premises.contains(test));
        let mut all =
            Vec::from_iter(claims.map(|(place, it)| (Some(place), format!("{lead} only when {}.", voice.test(it)))));
        match (rule.may_refuse, all.is_empty()) {
            (true, _) => {
                all.push((None, "It may also be refused for a reason that the model does not know.".to_owned()))
            }
            (false, true) => all.push((None, format!("{lead} at any time."))),
            (false, false) => {}
        }
        all.extend(
            rule.untried
                .iter()
                .map(|it| (None, format!("It was never tried when {}.", voice.without_pronoun().test(it)))),
        );
        all
    }

    /// What a success changes, besides the links that a new entity plainly has, and what a list shows.
    pub fn consequences(&self, rule: &Rule) -> Vec<String> {
        let (voice, made) = (self.voice(rule), rule.head.slot_of(Part::Made));
        let is_plain = |update: &&Update| {
            let Variable { nature, index, kind, .. } = &self.vocabulary.variables[update.variable];
            let is_new = matches!(&update.entry, Entry::At(Term::Name(slot, _)) if Some(*slot) == made);
            is_new
                && (*nature == Nature::Link
                    || *nature == Nature::Status && self.vocabulary.living(update.variable).len() == 1)
                || *nature == Nature::History && index.is_none() && matches!(kind, Type::Member(_))
        };
        let changes = rule.updates.iter().filter(|it| !is_plain(it)).flat_map(|update| voice.update(update));
        let lists = rule.shows.iter().filter(|(term, _)| matches!(term, Term::Those(_)));
        let lists = lists.map(|(term, _)| format!("The list shows {}.", voice.term(term, &Type::Count)));
        changes.map(|change| format!("Afterwards {change}.")).chain(lists).collect()
    }

    /// A sentence for each variable that follows from the others.
    pub fn derivations(&self, sort: Option<usize>) -> Vec<String> {
        let own = self.definitions.iter().filter(|(variable, _)| self.vocabulary.variables[*variable].index == sort);
        let sentence = |(variable, term): &(usize, Term)| {
            let noun = sort.map(|sort| spoken(&self.vocabulary.sorts[sort].noun));
            let holder = noun.as_ref().map_or("the count".to_owned(), |noun| format!("{}'s", with_article(noun)));
            let voice = Voice {
                model: self,
                names: Vec::from_iter(noun.map(|noun| format!("the {noun}"))),
                subject: String::new(),
            };
            let label = &self.vocabulary.variables[*variable].label;
            capitalized(&format!("{holder} {label} is {}.", voice.term(term, &Type::Count)))
        };
        own.map(sentence).collect()
    }
}

impl Voice<'_> {
    fn naming(&self, name: String) -> Self {
        Self { names: self.names.iter().cloned().chain([name]).collect(), ..self.clone() }
    }

    fn without_pronoun(&self) -> Self {
        let spelt = |name: &String| if name == IT { self.subject.clone() } else { name.clone() };
        Self { names: self.names.iter().map(spelt).collect(), ..self.clone() }
    }

    fn value(&self, kind: &Type, value: Value) -> String {
        match kind {
            Type::Set(_) if value == 0 => "empty".to_owned(),
            Type::Member(_) if value == NOTHING => "not set".to_owned(),
            _ if kind.is_presence() && value == 0 => "not set".to_owned(),
            Type::Flag => (value != 0).to_string(),
            _ => Notation::new(self.model, None).value(kind, value).replace('"', ""),
        }
    }

    /// `kind` is the type of a bare value.
    fn term(&self, term: &Term, kind: &Type) -> String {
        let (vocabulary, of) = (&self.model.vocabulary, |term: &Term| self.term(term, &Type::Count));
        match term {
            Term::Name(slot, _) => self.names[*slot].clone(),
            Term::Value(value) => self.value(kind, *value),
            Term::Cell(variable, at) => match (at.as_deref().map(of), &vocabulary.variables[*variable].label) {
                (None, label) if label.starts_with('`') => label.clone(),
                (None, label) => format!("the {label}"),
                (Some(holder), label) if holder == IT => format!("its {label}"),
                (Some(holder), label) => format!("{holder}'s {label}"),
            },
            Term::Sum(one, other) => format!("{} plus {}", of(one), of(other)),
            Term::With(set, member) if **set == Term::Value(0) => format!("only {}", of(member)),
            Term::With(set, member) => format!("{} and {}", of(set), of(member)),
            Term::Without(set, member) => format!("{} without {}", of(set), of(member)),
            Term::Those(filter) => format!("each {}", self.group(filter, false)),
            Term::Count(filter) => format!("the number of {}", self.without_pronoun().group(filter, true)),
        }
    }

    /// "ticket of the team that is started".
    fn group(&self, Filter { sort, slot, tests }: &Filter, are_many: bool) -> String {
        let (vocabulary, member) = (&self.model.vocabulary, Term::Name(*slot, *sort));
        let noun = spoken(&vocabulary.sorts[*sort].noun);
        let voice = Self { names: self.names[..*slot].to_vec(), ..self.clone() }.naming(format!("that {noun}"));
        let (mut text, mut clauses) = (if are_many { plural(&noun) } else { noun }, Vec::new());
        let is_own = |term: &Term| matches!(term, Term::Cell(_, Some(at)) if **at == member);
        for test in tests {
            match test {
                _ if let Some(holder) = self.holder(test, *slot) => text += &format!(" of {holder}"),
                Test::Not(same)
                    if let Test::Same(one, other) = &**same
                        && [one, other].contains(&&member) =>
                {
                    text = format!("other {text}");
                }
                Test::In(term, values)
                    if is_own(term)
                        && let Some((_, status)) = term.status_of(vocabulary) =>
                {
                    let verb = if are_many { "are" } else { "is" };
                    let is_telling = *values != vocabulary.living(status);
                    clauses.extend(is_telling.then(|| format!("that {verb} {}", self.statuses(status, values))));
                }
                _ => {
                    let claim = voice.test(test);
                    let claim =
                        if claim.ends_with(&format!(" {IT}")) { voice.without_pronoun().test(test) } else { claim };
                    let own =
                        claim.strip_prefix(&format!("{}'s ", voice.names[*slot])).map(|rest| format!("whose {rest}"));
                    let own = own.or_else(|| {
                        Some(format!("that is{}", claim.strip_prefix(&format!("{} is", voice.names[*slot]))?))
                            .filter(|_| !are_many)
                    });
                    clauses.push(own.unwrap_or_else(|| format!("where {claim}")));
                }
            }
        }
        [text, clauses.join(" and ")].join(" ").trim_end().to_owned()
    }

    /// The entity that a test says the member in a slot belongs to.
    fn holder(&self, test: &Test, slot: usize) -> Option<String> {
        let Test::Same(one, other) = test else { return None };
        let (own, holder) = if one.mentions(slot) { (one, other) } else { (other, one) };
        let vocabulary = &self.model.vocabulary;
        let is_link = vocabulary.variables[own.variable()?].nature == Nature::Link;
        let is_entity =
            matches!(holder.kind(vocabulary), Type::Member(sort) if vocabulary.sorts[sort].status.is_some());
        (is_link && is_entity && own.mentions(slot) && !holder.mentions(slot)).then(|| self.term(holder, &Type::Count))
    }

    fn statuses(&self, status: usize, values: &[Value]) -> String {
        let words = self.model.vocabulary.words(status);
        let word =
            |value: &Value| if *value == UNMADE { "not yet made".to_owned() } else { words[*value as usize].clone() };
        series(values.iter().map(word).collect(), "or")
    }

    fn test(&self, test: &Test) -> String {
        let (test, is_so) = if let Test::Not(inner) = test { (&**inner, false) } else { (test, true) };
        let (vocabulary, of) = (&self.model.vocabulary, |term: &Term| self.term(term, &Type::Count));
        let is = if is_so { "is" } else { "is not" };
        match test {
            Test::In(term, values) if let Some((entity, status)) = term.status_of(vocabulary) => {
                match *values == vocabulary.living(status) && is_so {
                    true => format!("{} exists", of(entity)),
                    false => format!("{} {is} {}", of(entity), self.statuses(status, values)),
                }
            }
            Test::In(term, values)
                if let Type::Member(sort) = term.kind(vocabulary)
                    && vocabulary.members(sort).eq(values.iter().copied()) =>
            {
                format!("{} {is} set", of(term))
            }
            Test::In(term, values) => {
                let kind = term.kind(vocabulary);
                format!("{} {is} {}", of(term), series(values.iter().map(|it| self.value(&kind, *it)).collect(), "or"))
            }
            Test::AtLeast(Term::Count(filter), 1) => {
                let holder =
                    filter.tests.iter().enumerate().find_map(|(at, it)| Some((at, self.holder(it, filter.slot)?)));
                let mut rest = filter.clone();
                holder.iter().for_each(|(place, _)| _ = rest.tests.remove(*place));
                let group = self.group(&rest, false);
                let group =
                    if is_so { with_article(&group).replace("an other", "another") } else { format!("no {group}") };
                holder.map_or_else(|| format!("there is {group}"), |(_, holder)| format!("{holder} has {group}"))
            }
            Test::AtLeast(term, 1) if !is_so => format!("{} is 0", of(term)),
            Test::AtLeast(term, least) => {
                format!("{} is {} {least}", of(term), if is_so { "at least" } else { "below" })
            }
            Test::Reaches(one, other) => {
                format!("{} is {} {}", of(one), if is_so { "at least" } else { "below" }, of(other))
            }
            Test::Same(one, other) => format!("{} {is} {}", of(one), of(other)),
            Test::Has(set, member) => format!("{} {is} in {}", of(member), of(set)),
            Test::Either(one, other) if is_so => format!("{}, or {}", self.test(one), self.test(other)),
            Test::Either(..) | Test::Not(_) => format!("it is false that {}", self.test(test)),
        }
    }

    fn update(&self, Update { variable, entry, change }: &Update) -> Vec<String> {
        let (vocabulary, slot) = (&self.model.vocabulary, self.names.len());
        let Variable { index, kind, nature, label, .. } = &vocabulary.variables[*variable];
        let at = match entry {
            Entry::Only => None,
            Entry::At(term) => Some(term.clone()),
            Entry::Each => index.map(|sort| Term::Name(slot, sort)),
        };
        let old = Term::cell(*variable, at.clone());
        let whole =
            self.naming(index.map(|sort| format!("that {}", spoken(&vocabulary.sorts[sort].noun))).unwrap_or_default());
        let subject = || whole.term(at.as_ref().filter(|_| *nature == Nature::Status).unwrap_or(&old), kind);
        let cases = match change {
            Change::OneOf(values) => return vec![format!("{} is {}", subject(), self.statuses(*variable, values))],
            Change::Cases(cases) => cases,
        };
        let sentence = |(place, (tests, value)): (usize, &(Vec<Test>, Term))| {
            let predicate = match value {
                Term::Sum(own, step)
                    if **own == old
                        && let Term::Value(step) = **step =>
                {
                    format!("is {} {}", step.unsigned_abs(), if step > 0 { "more" } else { "less" })
                }
                Term::With(own, member) if **own == old => format!("holds {}", whole.term(member, kind)),
                Term::Without(own, member) if **own == old => format!("lacks {}", whole.term(member, kind)),
                Term::Value(GONE) if *nature == Nature::Status => "is deleted".to_owned(),
                _ => format!("is {}", whole.term(value, kind)),
            };
            match (entry, index) {
                (Entry::Each, Some(sort)) => {
                    let tests = tests
                        .iter()
                        .filter(|it| is_made(vocabulary, slot, *sort).as_ref() != Some(it))
                        .cloned()
                        .collect();
                    let (filter, noun) = (Filter { sort: *sort, slot, tests }, spoken(&vocabulary.sorts[*sort].noun));
                    let group = match self.group(&filter, false).strip_prefix(&format!("{noun} of {IT}")) {
                        Some(rest) if !rest.starts_with('s') => format!("of its {}{rest}", plural(&noun)),
                        _ => self.group(&filter, false),
                    };
                    let holder = if *nature == Nature::Status { String::new() } else { format!("the {label} of ") };
                    format!("{holder}each {}{group} {predicate}", if place > 0 { "other " } else { "" })
                }
                _ if tests.is_empty() => {
                    format!("{} {predicate}{}", subject(), if place > 0 { " otherwise" } else { "" })
                }
                _ => {
                    let voice = if matches!(at, Some(Term::Name(..))) { self.clone() } else { self.without_pronoun() };
                    format!(
                        "{} {predicate}, if beforehand {}",
                        subject(),
                        tests.iter().map(|it| voice.test(it)).join(" and ")
                    )
                }
            }
        };
        cases.iter().enumerate().map(sentence).collect()
    }
}
