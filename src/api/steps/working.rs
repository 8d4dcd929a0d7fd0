//! Varies the request that worked, for an operation whose generated data did not.

use itertools::Itertools;
use rand::RngExt;

use crate::api::envelopes::pointer_to_fields;
use crate::api::generate::violate;
use crate::api::slots::put;
use crate::api::{ApiMap, Candidate, DataStyle, scalars};
use crate::openapi::{entries, pointer_step};
use crate::secrets::MASK;
use crate::trace::{Input, Rng, WorkingRequest};

impl ApiMap {
    /// The data of a request, from the document and from what has been learnt of the operation.
    pub fn generate(&self, index: usize, style: DataStyle, rng: &mut Rng) -> Input {
        let operation = self.operation(index).0;
        let mut input = match (&self.usage(index).works, style) {
            (None, _) => self.document.generate(operation, style, rng),
            (Some(works), DataStyle::Invalid) => {
                let mut input = self.vary(index, works, DataStyle::Typical, rng);
                violate(operation, &mut input, rng);
                input
            }
            (Some(works), _) => self.vary(index, works, style, rng),
        };
        if input.invalid.is_none() {
            self.name_real_fields(index, &mut input, rng);
            self.add_pinned(index, &mut input);
        }
        input
    }

    /// The requests that worked in a recording: first with new names and texts, and then just as they were.
    pub fn recorded_candidates(&self, index: usize, refused: &Candidate) -> Vec<Candidate> {
        let candidate = |(is_exact, recorded): (bool, &Input)| {
            let mut input =
                Input { path: refused.input.path.clone(), headers: refused.input.headers.clone(), ..recorded.clone() };
            let is_fixed = |pointer: &String| {
                let role = self.field(pointer.rsplit('/').next().unwrap_or_default());
                !role.holds_ids && (is_exact || !role.is_identifying && role.text_rank.is_none())
            };
            let texts = scalars(&recorded.body, usize::MAX).into_iter().filter(|(_, it)| it.is_string());
            input.fixed = texts.map(|(pointer, _)| format!("/body{pointer}")).filter(is_fixed).collect();
            Candidate { input, ..refused.clone() }
        };
        [false, true].into_iter().cartesian_product(&self.operation(index).0.recorded).map(candidate).collect()
    }

    /// Gives each field that the config pins a place, which its value takes when the request is sent.
    fn add_pinned(&self, index: usize, input: &mut Input) {
        let operation = self.operation(index).0;
        let Some(fields) = input.body.as_object_mut().filter(|_| !self.config.target.pins.is_empty()) else { return };
        for option in self
            .list_options(index)
            .iter()
            .filter(|it| it.is_sendable_in_body() && self.is_given_by_user(operation, &it.name))
        {
            // With no reset, a create with a pinned id could not be sent at all.
            if !(self.is_confined(index) && self.field(&option.name).is_id) {
                fields.entry(&option.name).or_insert(MASK.into());
            }
        }
    }

    fn vary(&self, index: usize, works: &WorkingRequest, style: DataStyle, rng: &mut Rng) -> Input {
        let (operation, envelope) = (self.operation(index).0, self.envelope(index));
        let (drawn, mut least) = (self.document.generate(operation, style, rng), works.least.clone());
        for (name, value) in &drawn.path {
            least.path.entry(name).or_insert(value.clone());
        }
        if style == DataStyle::Minimal {
            return self.with_new_text(index, &least, rng.random());
        }
        let mut input = least.clone();
        for (name, value) in &drawn.query {
            input.query.entry(name).or_insert(value.clone());
        }
        let holder = pointer_to_fields(&least.body, envelope);
        let own = drawn.body.pointer(&pointer_to_fields(&drawn.body, envelope)).filter(|_| least.media.is_some());
        for (name, value) in own.into_iter().flat_map(entries) {
            // What was refused once may be taken in another state, and may be what shows a bug.
            let is_bold = match style {
                DataStyle::Boundary => rng.random_ratio(1, 4),
                DataStyle::Typical => rng.random_ratio(1, 16),
                _ => false,
            };
            let is_trouble = works.repaired.contains(name) || works.refused.contains(name);
            if let Some(value) = if is_trouble && !is_bold { works.optional.get(name) } else { Some(value) } {
                put(&mut input, &format!("/body{holder}/{}", pointer_step(name)), Some(value.clone()));
            }
        }
        // The two may be of different branches of the schema.
        let is_sound = operation.violations(&input).is_subset(&operation.violations(&least));
        let salt = rng.random();
        self.with_new_text(index, if is_sound { &input } else { &least }, salt)
    }
}
