//! Turns a trial into steps, and says what has to be made first.

use crate::trace::ACTOR;
use std::sync::Arc;

use rand::RngExt;

use super::agenda::Agenda;
use super::trial::{Trial, Way};
use crate::openapi::{
    DataStyle, Effect, Inventory, NEW, STALE, Thing, VERSION, VIA, is_if_match, is_revision, unwrapped, unwrapped_mut,
};
use crate::run::{Binding, Ids};
use crate::target::Operations;
use crate::trace::{Fields, Input, Json, Rng, Step, Together, Trace, random_delay};

/// A trace has no more things of one kind than this made for company.
const MOST_COMPANY: usize = 6;

/// Where a trial is to happen.
pub struct Stage<'a> {
    pub operations: &'a Operations,
    pub agenda: &'a Agenda<'a>,
    pub inventory: &'a Inventory,
    pub thing: Option<&'a Thing>,
    /// The most requests that go together.
    pub concurrency: usize,
}

/// A thing to make, of a resource and next to or within another.
pub type Want<'a> = (usize, Option<&'a Thing>);

pub enum Steps {
    /// Until the data is not what is refused.
    Alternatives(Vec<Step>),
    /// For as long as each succeeds.
    InTurn(Vec<Trace>),
}

impl<'a> Stage<'a> {
    /// What a trial would be the better for: things to refer to, and neighbours.
    pub fn wants(&self, Trial { operation, way }: Trial, rng: &mut Rng) -> Vec<Want<'a>> {
        let role = self.operations.operation(operation).1;
        let mut wants =
            Vec::from_iter(self.unmet_references(operation, rng).into_iter().map(|resource| (resource, self.thing)));
        let is_list = role.effect == Effect::Read && self.thing.is_some_and(|it| role.collection == Some(it.resource));
        let (model, count) = match way {
            Way::Astray(level) => (self.thing.and_then(|it| self.inventory.lineage(it).nth(level)), 1),
            Way::Clash if role.effect == Effect::Create => {
                let made = role.collection.filter(|made| self.latest(*made).is_none());
                return wants.into_iter().chain(made.map(|made| (made, self.thing))).collect();
            }
            Way::Plain(_) | Way::Boundary if is_list => (self.thing, 2),
            Way::Plain(_) if role.effect != Effect::Read && self.agenda.successes.contains_key(&operation) => {
                (self.thing, 1)
            }
            Way::Field(place) => (self.referred_by(operation, place).map(|(_, it)| it).or(self.thing), 1),
            Way::Clash => (self.thing, 1),
            _ => (None, 0),
        };
        if let Some(model) = model.filter(|it| it.is_ours)
            && self.siblings(model).count() < count
            && self.inventory.things.iter().filter(|it| it.resource == model.resource).count() < MOST_COMPANY
        {
            wants.push((model.resource, Some(model)));
        }
        wants
    }

    /// The steps that make a thing, or else what that takes.
    pub fn making(&self, (resource, near): Want<'a>, depth: usize, rng: &mut Rng) -> Option<Trace> {
        let index = *self.agenda.makers.get(&resource).filter(|_| depth < 4)?;
        if let Some(step) =
            self.unmet_references(index, rng).into_iter().find_map(|it| self.making((it, near), depth + 1, rng))
        {
            return Some(step);
        }
        let is_new = |binding: &Binding| binding.ids == Ids::Live && binding.args.contains_key(NEW);
        let holders = near
            .into_iter()
            .flat_map(|it| self.inventory.lineage(it))
            .filter(|it| it.resource != resource)
            .map(Some)
            .chain([None]);
        let nearby =
            holders.filter_map(|holder| self.operations.binding_to(index, self.inventory, holder)).find(is_new);
        let Some(binding) = nearby.or_else(|| self.operations.bindings(index, self.inventory).into_iter().find(is_new))
        else {
            let mut needs =
                self.operations.operation(index).1.needs.iter().rev().filter(|need| need.resource != resource);
            return self.making((needs.next()?.resource, near), depth + 1, rng);
        };
        let known = self.known_input(index, rng)?;
        // Neighbours that are all alike would hide a write that goes to the wrong one.
        let drawn = self.operations.draw(index, &binding, DataStyle::Full, rng);
        let input = self.with_fields(index, known, |fields| {
            let drawn = unwrapped(&drawn.body, self.operations.noun(index));
            let is_choice =
                |value: &Json| value.as_str().is_some_and(|it| it.chars().all(|it| it.is_alphabetic() || it == '_'));
            for (name, value) in fields.iter_mut().filter(|(_, value)| is_choice(value)) {
                *value = drawn.get(name).filter(|_| rng.random()).unwrap_or(value).clone();
            }
        });
        let actor = near.and_then(|it| it.history.owner.as_deref()).or(self.agenda.successes.get(&index)?.actor());
        let step = self.operations.step_with(index, (&binding, actor), input, self.inventory, rng);
        Some(self.prelude(index, actor).into_iter().chain([step]).collect())
    }

    /// What an operation has needed before it, with this actor in the place of the one who called it then.
    pub fn prelude(&self, index: usize, actor: Option<&str>) -> Trace {
        let former = self.agenda.successes.get(&index).and_then(Step::actor);
        let mut steps = self.agenda.preludes.get(&index).cloned().unwrap_or_default();
        for step in steps.iter_mut().filter(|step| step.actor() == former) {
            Arc::make_mut(&mut step.args).extend(actor.map(|actor| (ACTOR.to_owned(), actor.into())));
        }
        steps
    }

    /// Who makes a trial. With no thing, one who has succeeded is the likeliest to do so again.
    pub fn actor_in(&self, Trial { operation, way }: Trial) -> Option<&'a str> {
        match (way, self.thing, self.agenda.successes.get(&operation)) {
            (Way::Plain(place) | Way::Stranger(place), ..) => self.actor(operation, place),
            _ if let Some(deputy) = self.agenda.deputies.get(&operation) => deputy.as_deref(),
            (_, None, Some(success)) => success.actor(),
            _ => self.actor(operation, 0),
        }
    }

    /// A read of the thing by its owner.
    pub fn reading(&self, rng: &mut Rng) -> Option<Step> {
        let read = self.operations.resources.all[self.thing?.resource]
            .read
            .filter(|it| self.operations.offered.contains(it))?;
        let binding = self.operations.binding_to(read, self.inventory, self.thing)?;
        Some(self.operations.step(read, (&binding, self.actor(read, 0)), DataStyle::Minimal, self.inventory, rng))
    }

    pub fn steps(&self, Trial { operation: index, way }: Trial, rng: &mut Rng) -> Option<Steps> {
        let (operations, binding) = (self.operations, self.binding(index)?);
        let actor = self.actor_in(Trial { operation: index, way });
        let step = |input: Input, rng: &mut Rng| self.checked(index, (&binding, actor), input, rng);
        let draw = |style, rng: &mut Rng| operations.draw(index, &binding, style, rng);
        let sound = |rng: &mut Rng| self.known_input(index, rng).unwrap_or_else(|| draw(DataStyle::Minimal, rng));
        let with_argument = |mut step: Step, name: &str, value: &str| {
            Arc::make_mut(&mut step.args).insert(name.to_owned(), value.into());
            step
        };
        let only = match way {
            Way::Plain(_) => {
                let styles: &[_] = match self.agenda.successes.contains_key(&index) {
                    true => &[DataStyle::Full],
                    false => &[DataStyle::Full, DataStyle::Minimal, DataStyle::Typical, DataStyle::Typical],
                };
                let mut inputs = Vec::from_iter(styles.iter().map(|style| draw(*style, rng)));
                inputs.extend(self.known_input(index, rng));
                inputs.dedup_by(|one, other| {
                    (&one.body, &one.query, &one.headers) == (&other.body, &other.query, &other.headers)
                });
                return Some(Steps::Alternatives(inputs.into_iter().map(|input| step(input, rng)).collect()));
            }
            Way::Field(place) => {
                let plain = step(self.one_field(index, &binding, place, rng)?, rng);
                match self.referred_by(index, place).and_then(|(name, old)| Some((name, self.siblings(old).next()?))) {
                    Some((name, other)) => with_argument(plain, &format!("body.{name}"), &other.name),
                    None => plain,
                }
            }
            Way::Stranger(place) => {
                let other = operations.actors(index).into_iter().filter(|other| *other != actor).nth(place)?;
                self.checked(index, (&binding, other), sound(rng), rng)
            }
            Way::Astray(level) => {
                let twin = self.siblings(self.inventory.lineage(self.thing?).nth(level)?).next()?;
                with_argument(step(sound(rng), rng), VIA, &twin.name)
            }
            Way::Clash => self.clashing(index, step(draw(DataStyle::Full, rng), rng), rng)?,
            Way::ReadOnly(place) => {
                let field = operations.read_only(index).get(place)?;
                let input = self
                    .with_fields(index, sound(rng), |fields| drop(fields.insert(field.name.clone(), field.value(rng))));
                step(input, rng)
            }
            Way::Stale => {
                let (first, mut second) = (sound(rng), sound(rng));
                let param = operations.operation(index).0.params.iter().find(|it| is_if_match(&it.name))?;
                second.headers.insert(param.name.clone(), "*".into());
                let change = Some(Step { check: false, ..step(first, rng) })
                    .filter(|_| operations.operation(index).1.effect != Effect::Delete);
                let steps = self.reading(rng).into_iter().chain(change).chain([with_argument(
                    step(second, rng),
                    VERSION,
                    STALE,
                )]);
                return Some(Steps::InTurn(steps.map(|step| vec![step]).collect()));
            }
            Way::Invalid | Way::Boundary => {
                let style = if way == Way::Invalid { DataStyle::Invalid } else { DataStyle::Boundary };
                Step {
                    check: operations.checks_laws(),
                    ..operations.step(index, (&binding, actor), style, self.inventory, rng)
                }
            }
            Way::Null(place) => {
                let name = operations.body_fields(index).into_iter().nth(place)?;
                let plain = step(
                    self.with_fields(index, sound(rng), |fields| drop(fields.insert(name.clone(), Json::Null))),
                    rng,
                );
                self.odd(index, plain, &name, &format!("body /{name}: null"))
            }
            Way::Huge(place, power) => {
                let (option, plain) = (operations.integers(index).into_iter().nth(place)?, sound(rng));
                let plain = step(option.set(&plain, Some((1_u64 << power).into())), rng);
                self.odd(index, plain, &option.name, &format!("{}: 2^{power}", option.name))
            }
            Way::Race(other) => return self.race([index, other], rng).map(|group| Steps::InTurn(vec![group])),
            Way::Restart => {
                let restart = Step { check: operations.checks_laws(), ..Step::restart() };
                return Some(Steps::InTurn(vec![vec![Step { check: false, ..step(sound(rng), rng) }], vec![restart]]));
            }
        };
        Some(Steps::InTurn(vec![vec![only]]))
    }

    fn checked(&self, index: usize, aim: (&Binding, Option<&str>), input: Input, rng: &mut Rng) -> Step {
        Step {
            check: self.operations.checks_laws(),
            ..self.operations.step_with(index, aim, input, self.inventory, rng)
        }
    }

    /// A list is aimed at what holds the thing.
    fn binding(&self, index: usize) -> Option<Binding> {
        let outwards = self.thing.into_iter().flat_map(|it| self.inventory.lineage(it)).map(Some).chain([None]);
        { outwards }.find_map(|thing| self.operations.binding_to(index, self.inventory, thing))
    }

    fn actor(&self, index: usize, place: usize) -> Option<&'a str> {
        let owner = self.thing.and_then(|thing| thing.history.owner.as_deref());
        owner.or_else(|| *self.operations.actors(index).get(place)?)
    }

    fn latest(&self, resource: usize) -> Option<&'a Thing> {
        self.inventory.things.iter().rfind(|it| it.resource == resource && it.is_alive && it.is_ours)
    }

    fn siblings(&self, thing: &'a Thing) -> impl Iterator<Item = &'a Thing> {
        let place = |it: &'a Thing| (it.resource, &it.history.parent, &it.history.owner);
        self.inventory
            .things
            .iter()
            .rev()
            .filter(move |it| it.is_alive && it.is_ours && it.name != thing.name && place(it) == place(thing))
    }

    /// A field's name, and the thing that the stage's thing now refers to by it.
    fn referred_by(&self, index: usize, place: usize) -> Option<(String, &'a Thing)> {
        let name = self.operations.body_fields(index).into_iter().nth(place)?;
        let (_, other) = self.thing?.history.references.iter().rfind(|(field, _)| *field == name)?;
        Some((name, self.inventory.named(other)?))
    }

    /// The resources that an operation's fields may refer to, and of which the trace has none.
    fn unmet_references(&self, index: usize, rng: &mut Rng) -> Vec<usize> {
        let (operation, role) = self.operations.operation(index);
        let (all, input) =
            (&self.operations.resources.all, self.operations.document.generate(operation, DataStyle::Full, rng));
        let is_met = |noun: &str| self.inventory.things.iter().any(|it| it.is_alive && all[it.resource].noun == noun);
        let nouns =
            self.operations.references(index, &input, role.effect == Effect::Create).into_iter().map(|(_, noun)| noun);
        let makeable = |noun| self.agenda.makers.keys().copied().find(|resource| all[*resource].noun == noun);
        nouns.filter(|noun| !is_met(noun)).filter_map(makeable).collect()
    }

    /// Data like that of the operation's last success.
    fn known_input(&self, index: usize, rng: &mut Rng) -> Option<Input> {
        let known = self.agenda.successes.get(&index)?.input.as_ref()?;
        let path = self.operations.document.generate(self.operations.operation(index).0, DataStyle::Typical, rng).path;
        Some(Input { path, ..self.operations.with_new_text(index, known, rng.random()) })
    }

    fn with_fields(&self, index: usize, mut input: Input, change: impl FnOnce(&mut Fields)) -> Input {
        unwrapped_mut(&mut input.body, self.operations.noun(index)).map(change);
        input
    }

    /// With another value than the thing has, if a few draws give one.
    fn one_field(&self, index: usize, binding: &Binding, place: usize, rng: &mut Rng) -> Option<Input> {
        let (noun, name) = (self.operations.noun(index), self.operations.body_fields(index).into_iter().nth(place)?);
        let required = unwrapped(&self.operations.draw(index, binding, DataStyle::Minimal, rng).body, noun);
        let draws = Vec::from_iter((0..4).map(|_| self.operations.draw(index, binding, DataStyle::Full, rng)));
        let is_change = |input: &&Input| {
            unwrapped(&input.body, noun).get(&name) != self.thing.and_then(|it| it.history.shown.get(&name))
        };
        let input = draws.iter().find(is_change).or(draws.first())?.clone();
        Some(self.with_fields(index, input, |fields| {
            fields.retain(|own, _| *own == name || required.contains_key(own) || is_revision(own))
        }))
    }

    /// A conflict comes after some fields have been looked at, and may leave them written.
    fn clashing(&self, index: usize, mut step: Step, rng: &mut Rng) -> Option<Step> {
        let role = self.operations.operation(index).1;
        let other = if role.effect == Effect::Create {
            self.latest(role.collection?)
        } else {
            self.siblings(self.thing?).next()
        }?;
        let input = self.with_fields(index, Input::clone(step.input.as_ref()?), |fields| {
            for (name, value) in fields.iter_mut().filter(|(name, _)| !is_revision(name)) {
                *value = other.history.sent.get(name).filter(|_| rng.random_ratio(2, 3)).unwrap_or(value).clone();
            }
        });
        for (field, name) in other.history.references.iter().filter(|_| rng.random_ratio(3, 4)) {
            Arc::make_mut(&mut step.args).entry(format!("body.{field}")).and_modify(|own| *own = name.as_str().into());
        }
        Some(Step { input: Some(Arc::new(input)), ..step })
    }

    /// Keeps a field's odd value from being replaced by an id, and says so if it breaks the document.
    fn odd(&self, index: usize, mut step: Step, field: &str, how: &str) -> Step {
        Arc::make_mut(&mut step.args)
            .retain(|arg, _| arg.rsplit_once(['.', '/']).is_none_or(|(_, name)| name != field));
        if let Some(input) =
            step.input.as_mut().filter(|it| !self.operations.operation(index).0.violations(it).is_empty())
        {
            Arc::make_mut(input).invalid = Some(how.to_owned());
        }
        step
    }

    fn race(&self, pair: [usize; 2], rng: &mut Rng) -> Option<Trace> {
        let third = (self.concurrency > 2 && rng.random_ratio(1, 3)).then(|| pair[rng.random_range(0..2)]);
        let mut group = Trace::new();
        for index in pair.into_iter().chain(third) {
            let mut binding = self.binding(index)?;
            if let Some(Json::String(name)) = binding.args.get_mut(NEW) {
                let noun = name.trim_end_matches(|it: char| it.is_ascii_digit());
                let is_free = |name: &String| {
                    self.inventory.named(name).is_none()
                        && group.iter().all(|it| it.args.get(NEW).is_none_or(|own| own != name))
                };
                *name = (1..).map(|number| format!("{noun}{number}")).find(is_free)?;
            }
            // Two writes to different fields lose one of them, and two creates with one name both succeed.
            let twin = group
                .iter()
                .find(|it| it.args.contains_key(NEW) && *it.action == *self.operations.operation(index).0.name);
            let input = match (twin.filter(|_| rng.random_ratio(1, 3)), self.operations.body_fields(index).len()) {
                (Some(twin), _) => Input::clone(twin.input.as_ref()?),
                (_, count @ 2..) if self.operations.operation(index).0.method == reqwest::Method::PATCH => {
                    self.one_field(index, &binding, rng.random_range(0..count), rng)?
                }
                _ => self.known_input(index, rng)?,
            };
            let together = Some(Together { group: 1, delay_us: if rng.random() { random_delay(rng) } else { 0 } });
            let actor = self.actor_in(Trial { operation: index, way: Way::Race(index) });
            group.push(Step { together, ..self.checked(index, (&binding, actor), input, rng) });
        }
        crate::trace::tidy(&mut group, self.concurrency);
        Some(group)
    }
}
