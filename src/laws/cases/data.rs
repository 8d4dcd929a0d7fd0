//! The data and the steps of a test case.

use itertools::Itertools;
use rand::RngExt;

use super::stage::Stage;
use super::variation::TestCase;
use crate::api::{Binding, DataStyle, unwrapped, unwrapped_mut};
use crate::trace::{Fields, Input, Rng, Step};

impl Stage<'_> {
    /// A checked step by the test case's actor.
    pub fn step(&self, case: TestCase, input: Input, rng: &mut Rng) -> Option<Step> {
        let actor = self.agenda.variation(case).actor(self, case);
        Some(self.step_as(case.operation, &self.binding(case.operation)?, actor, input, rng))
    }

    pub fn step_as(&self, index: usize, binding: &Binding, actor: Option<&str>, input: Input, rng: &mut Rng) -> Step {
        Step { check: self.api.checks_laws, ..self.api.step_with(index, binding, actor, input, self.inventory, rng) }
    }

    pub fn draw(&self, index: usize, style: DataStyle, rng: &mut Rng) -> Option<Input> {
        Some(self.api.draw(index, &self.binding(index)?, style, rng))
    }

    /// The likeliest to be taken.
    pub fn sound(&self, index: usize, rng: &mut Rng) -> Option<Input> {
        self.known_input(index, rng).or_else(|| self.draw(index, DataStyle::Minimal, rng))
    }

    /// With only what is required, and texts that clash with no earlier ones.
    pub fn least(&self, index: usize, binding: &Binding, rng: &mut Rng) -> Input {
        let input = self.api.draw(index, binding, DataStyle::Minimal, rng);
        self.api.with_new_text(index, &input, rng.random())
    }

    /// With the field at this place, and no other optional one. It has another value than the entity, if a few draws give one.
    pub fn one_field(&self, index: usize, place: usize, rng: &mut Rng) -> Option<Input> {
        let (noun, name) = (self.api.envelope(index), self.api.body_fields(index).get(place)?);
        let required = unwrapped(&self.draw(index, DataStyle::Minimal, rng)?.body, noun);
        let held = self.entity.and_then(|entity| entity.history.shown.get(name));
        let draws = (0..4).filter_map(|_| self.draw(index, DataStyle::Full, rng));
        let input = draws.find_or_first(|input| unwrapped(&input.body, noun).get(name) != held)?;
        let is_kept = |own: &String| own == name || required.contains_key(own) || self.api.field(own).is_revision;
        Some(self.with_fields(index, input, |fields| fields.retain(|own, _| is_kept(own))))
    }

    /// Data like that of the operation's last success.
    pub fn known_input(&self, index: usize, rng: &mut Rng) -> Option<Input> {
        let known = self.agenda.successes.get(&index)?.input.as_ref()?;
        let path = self.api.document.generate(self.api.operation(index).0, DataStyle::Typical, rng).path;
        Some(Input { path, ..self.api.with_new_text(index, known, rng.random()) })
    }

    pub fn with_fields(&self, index: usize, mut input: Input, change: impl FnOnce(&mut Fields)) -> Input {
        unwrapped_mut(&mut input.body, self.api.envelope(index)).map(change);
        input
    }
}
