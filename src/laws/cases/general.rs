//! The variations that serve every law, and the search for server errors.

use super::agenda::Agenda;
use super::conditions::Condition;
use super::stage::{Stage, Want};
use super::variation::{Site, Steps, TestCase, USUAL_DELAY, Variation};
use crate::api::{DataStyle, Effect};
use crate::trace::{Rng, Step};

pub const GENERAL: &[&dyn Variation] = &[&Plain, &Styled(DataStyle::Invalid), &Styled(DataStyle::Boundary), &Referring];

/// The choice of a list with two items, which is enough to show what a write did to one.
const SHORT_LIST: usize = usize::MAX;

/// By the owner, with data that should do. Where there is none, a test case's choice is its actor.
struct Plain;

impl Variation for Plain {
    fn cases(&self, site: &Site, _: &mut Rng) -> Vec<usize> {
        let count = match (site.condition, site.role().effect) {
            (Condition::Holding(..), effect) => {
                usize::from(!site.is_list && !matches!(effect, Effect::Read | Effect::Create))
            }
            (Condition::Written(..), _) => return vec![SHORT_LIST; usize::from(site.is_list)],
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
            Effect::Read => stage.list_wanted(case.operation, case.choice != SHORT_LIST),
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

/// On an entity that has all of its optional fields, and refers to others by them.
struct Referring;

impl Variation for Referring {
    fn cases(&self, site: &Site, _: &mut Rng) -> Vec<usize> {
        let is_verb = !site.role().needs.is_empty() && (!site.role().is_item || site.role().effect == Effect::Delete);
        vec![0; usize::from(site.is_fresh() && is_verb)]
    }

    fn length(&self) -> usize {
        2
    }

    fn company<'a>(&self, stage: &Stage<'a>, _: TestCase) -> Option<Want<'a>> {
        let entity = stage.entity.filter(|it| it.is_ours())?;
        stage.fullest(entity).is_none().then(|| Want { style: Some(DataStyle::Full), ..Want::beside(entity) })
    }

    fn steps(&self, stage: &Stage, case: TestCase, rng: &mut Rng) -> Option<Steps> {
        let stage = Stage { entity: Some(stage.fullest(stage.entity?)?), ..*stage };
        Some(stage.step(case, stage.sound(case.operation, rng)?, rng)?.into())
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
        if self.should_be_refused() { None } else { stage.list_wanted(case.operation, true) }
    }

    fn steps(&self, stage: &Stage, case: TestCase, rng: &mut Rng) -> Option<Steps> {
        let (index, actor) = (case.operation, self.actor(stage, case));
        let step = stage.api.step(index, &stage.binding(index)?, actor, self.0, stage.inventory, rng);
        Some(Step { check: stage.api.checks_laws, ..step }.into())
    }
}
