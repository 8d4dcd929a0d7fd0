//! The steps of a document's operations that are worth trying in one state.

use indexmap::IndexSet;
use rand::RngExt;

use crate::api::{DataStyle, Effect, Inventory, NEW};
use crate::config::ExploreSettings;
use crate::drivers::ApiMap;
use crate::run::Ids;
use crate::trace::{CountsByAction, Rng, Step};

/// Each entry is one step with different data, to be tried until the data is not what is refused.
pub fn candidates(
    (settings, counts): (&ExploreSettings, &CountsByAction),
    api: &ApiMap,
    depth: f64,
    inventory: &Inventory,
    too_deep: &mut Vec<Vec<Step>>,
    rng: &mut Rng,
) -> Vec<Vec<Step>> {
    let mut within_limits = Vec::new();
    for &index in &api.offered {
        let (operation, role) = api.operation(index);
        let counts = counts.get(&*operation.name).cloned().unwrap_or_default();
        let actors = api.actors(index);
        for binding in api.bindings(index, inventory) {
            let limits = &settings.depth_limits;
            let deepest = match role.effect {
                Effect::Update if role.is_item && binding.args.contains_key(NEW) => limits.create,
                Effect::Create => limits.create,
                Effect::Read => limits.read,
                Effect::Update => limits.update,
                Effect::Delete => limits.delete,
            };
            // An entity that takes several steps to make must still get to be deleted once.
            let candidates = if depth >= deepest as f64 && counts.ok > 0 { &mut *too_deep } else { &mut within_limits };
            let step = |actor, style, rng: &mut Rng| api.step(index, (&binding, actor), style, inventory, rng);
            if binding.ids != Ids::Live {
                let is_due = depth == 0.0 || rng.random_ratio(1, if binding.ids == Ids::Deleted { 2 } else { 20 });
                candidates.extend(is_due.then(|| vec![step(actors[0], DataStyle::Minimal, rng)]));
                continue;
            }
            let styles: &[DataStyle] = match counts.ok {
                0 => &[DataStyle::Minimal, DataStyle::Typical, DataStyle::Typical, DataStyle::Typical],
                _ if rng.random() => &[DataStyle::Typical, DataStyle::Minimal],
                _ => &[DataStyle::Minimal, DataStyle::Typical],
            };
            candidates
                .extend(actors.iter().map(|actor| styles.iter().map(|style| step(*actor, *style, rng)).collect()));
            let oddities =
                [(actors[0], DataStyle::Boundary), (actors[0], DataStyle::Invalid), (None, DataStyle::Minimal)];
            for (actor, style) in
                oddities.into_iter().take(if operation.is_secured && actors[0].is_some() { 3 } else { 2 })
            {
                let is_due = counts.ok < 3 || rng.random_ratio(1, 12);
                candidates.extend(is_due.then(|| vec![step(actor, style, rng)]));
            }
        }
    }
    within_limits
}

/// Each write on live entities, by each actor, with several draws of data.
pub fn variants_of_writes(api: &ApiMap, inventory: &Inventory, rng: &mut Rng) -> IndexSet<Step> {
    const DRAWS: usize = 12;
    let mut steps = IndexSet::new();
    for index in api.offered.iter().copied().filter(|index| api.operation(*index).1.effect != Effect::Read) {
        for binding in api.bindings(index, inventory).iter().filter(|binding| binding.ids == Ids::Live) {
            for actor in api.actors(index) {
                steps.extend((0..DRAWS).map(|_| api.step(index, (binding, actor), DataStyle::Typical, inventory, rng)));
            }
        }
    }
    steps
}
