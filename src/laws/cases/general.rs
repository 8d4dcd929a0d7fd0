//! The variations that serve every law, and the search for server errors.

use std::sync::Arc;

use super::agenda::Agenda;
use super::conditions::Condition;
use super::stage::{Stage, Want};
use super::variation::{MOST_FIELDS, Site, Steps, TestCase, USUAL_DELAY, Variation};
use crate::api::{DataStyle, Effect};
use crate::trace::{Input, Json, Rng, Step};

pub const GENERAL: &[&dyn Variation] =
    &[&Plain, &Styled(DataStyle::Invalid), &Styled(DataStyle::Boundary), &Huge, &Null];

/// By the owner, with data that should do. Where there is none, a test case's choice is its actor.
struct Plain;

impl Variation for Plain {
    fn cases(&self, site: &Site, _: &mut Rng) -> Vec<usize> {
        let count = match (site.condition, site.role().effect) {
            (Condition::Holding(..), effect) => {
                usize::from(!site.is_list && !matches!(effect, Effect::Read | Effect::Create))
            }
            (Condition::Written(..), _) => usize::from(site.is_list),
            (Condition::Start | Condition::After(_), _) => site.api.actors(site.operation).len(),
            (Condition::Alive(..) | Condition::Gone(_), _) => 1,
        };
        (0..count).collect()
    }

    fn rank(&self, site: &Site) -> u32 {
        match site.condition {
            Condition::Gone(_) if site.role().collection.is_none() || site.role().effect != Effect::Read => 3,
            Condition::Written(..) | Condition::Gone(_) => 0,
            _ => 1,
        }
    }

    /// What has never succeeded comes first.
    fn delay(&self, agenda: &Agenda, case: TestCase, condition: Condition) -> Option<u32> {
        match condition {
            _ if !agenda.has_worked(case.operation) => Some(0),
            Condition::After(_) => None,
            _ => Some(USUAL_DELAY),
        }
    }

    fn company<'a>(&self, stage: &Stage<'a>, case: TestCase) -> Option<Want<'a>> {
        match stage.api.operation(case.operation).1.effect {
            Effect::Read => stage.list_wanted(case.operation),
            _ if stage.agenda.has_worked(case.operation) => stage.sibling_wanted(stage.entity?, 1),
            _ => None,
        }
    }

    fn actor<'a>(&self, stage: &Stage<'a>, case: TestCase) -> Option<&'a str> {
        stage.owner_or(case.operation, case.choice)
    }

    fn steps(&self, stage: &Stage, case: TestCase, rng: &mut Rng) -> Option<Steps> {
        let styles = [DataStyle::Full, DataStyle::Minimal, DataStyle::Typical, DataStyle::Typical];
        let styles = &styles[..if stage.agenda.has_worked(case.operation) { 1 } else { styles.len() }];
        let mut inputs = Vec::from_iter(styles.iter().filter_map(|style| stage.draw(case.operation, *style, rng)));
        inputs.extend(stage.known_input(case.operation, rng));
        inputs.dedup_by(|one, other| {
            (&one.body, &one.query, &one.headers) == (&other.body, &other.query, &other.headers)
        });
        inputs.into_iter().map(|input| stage.step(case, input, rng)).collect::<Option<_>>().map(Steps::Alternatives)
    }
}

/// With data that breaks the document, or lies at its bounds.
struct Styled(DataStyle);

impl Variation for Styled {
    fn cases(&self, site: &Site, _: &mut Rng) -> Vec<usize> {
        let (operation, role) = site.api.operation(site.operation);
        let has_data = operation.body.is_some() || operation.params.len() > role.path_params.len();
        let is_live_list = site.is_list && matches!(site.condition, Condition::Alive(..));
        vec![0; usize::from(site.is_fresh() && has_data || is_live_list && self.0 == DataStyle::Boundary)]
    }

    fn rank(&self, _: &Site) -> u32 {
        if self.should_be_refused() { 3 } else { 4 }
    }

    fn should_be_refused(&self) -> bool {
        self.0 == DataStyle::Invalid
    }

    fn company<'a>(&self, stage: &Stage<'a>, case: TestCase) -> Option<Want<'a>> {
        if self.should_be_refused() { None } else { stage.list_wanted(case.operation) }
    }

    fn steps(&self, stage: &Stage, case: TestCase, rng: &mut Rng) -> Option<Steps> {
        let (index, actor) = (case.operation, self.actor(stage, case));
        let step = stage.api.step(index, &stage.binding(index)?, actor, self.0, stage.inventory, rng);
        Some(Step { check: stage.api.checks_laws, ..step }.into())
    }
}

/// With one integer at the first value that a column of 32 or of 64 bits cannot hold.
struct Huge;

impl Variation for Huge {
    fn cases(&self, site: &Site, _: &mut Rng) -> Vec<usize> {
        (0..if site.is_fresh() { 2 * site.api.integers(site.operation).len().min(MOST_FIELDS) } else { 0 }).collect()
    }

    fn rank(&self, _: &Site) -> u32 {
        4
    }

    fn steps(&self, stage: &Stage, case: TestCase, rng: &mut Rng) -> Option<Steps> {
        let (option, power) = (*stage.api.integers(case.operation).get(case.choice / 2)?, [31, 63][case.choice % 2]);
        let input = option.set(&stage.sound(case.operation, rng)?, Some((1_u64 << power).into()));
        odd_step(stage, case, input, &option.name, format!("{}: 2^{power}", option.name), rng)
    }
}

/// With one field of the body null.
struct Null;

impl Variation for Null {
    fn cases(&self, site: &Site, _: &mut Rng) -> Vec<usize> {
        site.each_field()
    }

    fn rank(&self, _: &Site) -> u32 {
        4
    }

    fn steps(&self, stage: &Stage, case: TestCase, rng: &mut Rng) -> Option<Steps> {
        let (name, sound) =
            (stage.api.body_fields(case.operation).get(case.choice)?, stage.sound(case.operation, rng)?);
        let input = stage.with_fields(case.operation, sound, |fields| _ = fields.insert(name.clone(), Json::Null));
        odd_step(stage, case, input, name, format!("body /{name}: null"), rng)
    }
}

/// Keeps a field's odd value from being replaced by an id, and says `how` it breaks the document if it does.
fn odd_step(stage: &Stage, case: TestCase, input: Input, field: &str, how: String, rng: &mut Rng) -> Option<Steps> {
    let is_invalid = !stage.api.operation(case.operation).0.violations(&input).is_empty();
    let mut step = stage.step(case, input, rng)?;
    Arc::make_mut(&mut step.args).retain(|arg, _| arg.rsplit_once(['.', '/']).is_none_or(|(_, name)| name != field));
    if is_invalid {
        Arc::make_mut(step.input.as_mut()?).invalid = Some(how);
    }
    Some(step.into())
}
