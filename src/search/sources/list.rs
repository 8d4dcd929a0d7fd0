//! The list of supplies.

use super::step_source::Supply;
use super::supply_context::SupplyContext;
use super::{chance, mutation, planned, random_batches, revisit, stored, trials};

type Maker = for<'a> fn(&SupplyContext<'a>) -> Option<Box<dyn Supply + 'a>>;

/// Each says for itself whether it applies. For every trace they are asked in this order, and the last never declines.
const SUPPLIES: &[Maker] = &[
    stored::supply,
    trials::supply,
    random_batches::supply,
    revisit::supply,
    mutation::supply,
    planned::supply,
    chance::supply,
];

pub fn supplies<'a>(context: &SupplyContext<'a>) -> Vec<Box<dyn Supply + 'a>> {
    SUPPLIES.iter().filter_map(|supply| supply(context)).collect()
}
