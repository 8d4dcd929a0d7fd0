//! The seam for steps that no list holds, since their arguments and data depend on what a trace has made.

use std::sync::Arc;

use indexmap::IndexSet;

use crate::api::Inventory;
use crate::trace::{CountsByAction, Json, Rng, Step, Trace};

pub trait Generator: Send + Sync {
    fn actions(&self) -> Vec<&Arc<str>>;

    /// Why a stored step no longer fits, if it does not.
    fn objection(&self, step: &Step) -> Option<String>;

    /// Any step, though mostly one that can succeed.
    fn random(&self, inventory: &Inventory, rng: &mut Rng) -> Step;

    fn with_other_argument(&self, _step: &Step, _rng: &mut Rng) -> Option<Step> {
        None
    }

    fn with_other_actor(&self, _step: &Step, _rng: &mut Rng) -> Option<Step> {
        None
    }

    /// The steps that are worth trying in one state of an exploration.
    fn candidates(&self, _depth: f64, _counts: &CountsByAction, _inventory: &Inventory, _rng: &mut Rng) -> Candidates {
        Candidates::default()
    }

    /// Each write that could succeed, with several draws of data.
    fn variants_of_writes(&self, _inventory: &Inventory, _rng: &mut Rng) -> IndexSet<Step> {
        IndexSet::new()
    }

    /// The fields and parameters that a step's request need not have, and that name no entity, with their values.
    fn optional_values(&self, _step: &Step) -> Vec<(String, Json)> {
        Vec::new()
    }

    /// Where a step has an id that was made up and names no entity: the path as far as that.
    fn unknown_id(&self, _step: &Step) -> Option<&str> {
        None
    }

    /// Each read of what is there.
    fn reads(&self, _actor: Option<&str>, _inventory: &Inventory) -> Trace {
        Trace::new()
    }
}

/// Each entry is one step with different data, to be tried until the data is not what is refused.
#[derive(Default)]
pub struct Candidates {
    pub within_limits: Vec<Vec<Step>>,
    pub too_deep: Vec<Vec<Step>>,
}
