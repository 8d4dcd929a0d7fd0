//! Turns a test case into steps.

use std::sync::Arc;

use rand::RngExt;

use super::case::{TestCase, Way};
use super::stage::Stage;
use crate::api::field_roles::is_revision;
use crate::api::{DataStyle, Effect, NEW, STALE, VERSION, VIA, is_if_match, unwrapped};
use crate::run::Binding;
use crate::trace::{Input, Json, Rng, Step, Together, Trace, random_delay, tidy};

pub enum Steps {
    /// Until the data is not what is refused.
    Alternatives(Vec<Step>),
    /// For as long as each succeeds.
    InTurn(Vec<Trace>),
}

impl Stage<'_> {
    pub fn steps(&self, TestCase { operation: index, way }: TestCase, rng: &mut Rng) -> Option<Steps> {
        let (api, binding) = (self.api, self.binding(index)?);
        let actor = self.actor_in(TestCase { operation: index, way });
        let step = |input: Input, rng: &mut Rng| self.checked(index, (&binding, actor), input, rng);
        let draw = |style, rng: &mut Rng| api.draw(index, &binding, style, rng);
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
                let other = api.actors(index).into_iter().filter(|other| *other != actor).nth(place)?;
                self.checked(index, (&binding, other), sound(rng), rng)
            }
            Way::Astray(level) => {
                let twin = self.siblings(self.inventory.lineage(self.entity?).nth(level)?).next()?;
                with_argument(step(sound(rng), rng), VIA, &twin.name)
            }
            Way::Clash => self.clashing(index, step(draw(DataStyle::Full, rng), rng), rng)?,
            Way::ReadOnly(place) => {
                let field = api.read_only(index).get(place)?;
                let input = self
                    .with_fields(index, sound(rng), |fields| drop(fields.insert(field.name.clone(), field.value(rng))));
                step(input, rng)
            }
            Way::Stale => {
                let (first, mut second) = (sound(rng), sound(rng));
                let param = api.operation(index).0.params.iter().find(|it| is_if_match(&it.name))?;
                second.headers.insert(param.name.clone(), "*".into());
                let change = Some(Step { check: false, ..step(first, rng) })
                    .filter(|_| api.operation(index).1.effect != Effect::Delete);
                let steps = self.reading(rng).into_iter().chain(change).chain([with_argument(
                    step(second, rng),
                    VERSION,
                    STALE,
                )]);
                return Some(Steps::InTurn(steps.map(|step| vec![step]).collect()));
            }
            Way::Invalid | Way::Boundary => {
                let style = if way == Way::Invalid { DataStyle::Invalid } else { DataStyle::Boundary };
                Step { check: api.checks_laws(), ..api.step(index, (&binding, actor), style, self.inventory, rng) }
            }
            Way::Null(place) => {
                let name = api.body_fields(index).into_iter().nth(place)?;
                let plain = step(
                    self.with_fields(index, sound(rng), |fields| drop(fields.insert(name.clone(), Json::Null))),
                    rng,
                );
                self.odd(index, plain, &name, &format!("body /{name}: null"))
            }
            Way::Huge(place, power) => {
                let (option, plain) = (api.integers(index).into_iter().nth(place)?, sound(rng));
                let plain = step(option.set(&plain, Some((1_u64 << power).into())), rng);
                self.odd(index, plain, &option.name, &format!("{}: 2^{power}", option.name))
            }
            Way::Race(other) => return self.race([index, other], rng).map(|group| Steps::InTurn(vec![group])),
            Way::Restart => {
                let restart = Step { check: api.checks_laws(), ..Step::restart() };
                return Some(Steps::InTurn(vec![vec![Step { check: false, ..step(sound(rng), rng) }], vec![restart]]));
            }
        };
        Some(Steps::InTurn(vec![vec![only]]))
    }

    fn checked(&self, index: usize, aim: (&Binding, Option<&str>), input: Input, rng: &mut Rng) -> Step {
        Step { check: self.api.checks_laws(), ..self.api.step_with(index, aim, input, self.inventory, rng) }
    }

    /// With another value than the entity has, if a few draws give one.
    fn one_field(&self, index: usize, binding: &Binding, place: usize, rng: &mut Rng) -> Option<Input> {
        let (noun, name) = (self.api.noun(index), self.api.body_fields(index).into_iter().nth(place)?);
        let required = unwrapped(&self.api.draw(index, binding, DataStyle::Minimal, rng).body, noun);
        let draws = Vec::from_iter((0..4).map(|_| self.api.draw(index, binding, DataStyle::Full, rng)));
        let is_change = |input: &&Input| {
            unwrapped(&input.body, noun).get(&name) != self.entity.and_then(|it| it.history.shown.get(&name))
        };
        let input = draws.iter().find(is_change).or(draws.first())?.clone();
        Some(self.with_fields(index, input, |fields| {
            fields.retain(|own, _| *own == name || required.contains_key(own) || is_revision(own))
        }))
    }

    /// A conflict comes after some fields have been looked at, and may leave them written.
    fn clashing(&self, index: usize, mut step: Step, rng: &mut Rng) -> Option<Step> {
        let role = self.api.operation(index).1;
        let other = if role.effect == Effect::Create {
            self.latest(role.collection?)
        } else {
            self.siblings(self.entity?).next()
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
        if let Some(input) = step.input.as_mut().filter(|it| !self.api.operation(index).0.violations(it).is_empty()) {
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
            let twin =
                group.iter().find(|it| it.args.contains_key(NEW) && *it.action == *self.api.operation(index).0.name);
            let input = match (twin.filter(|_| rng.random_ratio(1, 3)), self.api.body_fields(index).len()) {
                (Some(twin), _) => Input::clone(twin.input.as_ref()?),
                (_, count @ 2..) if self.api.operation(index).0.method == reqwest::Method::PATCH => {
                    self.one_field(index, &binding, rng.random_range(0..count), rng)?
                }
                _ => self.known_input(index, rng)?,
            };
            let together = Some(Together { group: 1, delay_us: if rng.random() { random_delay(rng) } else { 0 } });
            let actor = self.actor_in(TestCase { operation: index, way: Way::Race(index) });
            group.push(Step { together, ..self.checked(index, (&binding, actor), input, rng) });
        }
        tidy(&mut group, self.concurrency);
        Some(group)
    }
}
