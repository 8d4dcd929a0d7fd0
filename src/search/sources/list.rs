//! The list of strategies.

use super::strategy_context::StrategyContext;
use super::{chance, faults, leads, mutation, planned, random_batches, revisit, schedules, stored, test_cases};
use crate::run::Strategy;

type Maker = for<'a> fn(&StrategyContext<'a>) -> Option<Box<dyn Strategy + 'a>>;

/// Each says for itself whether it applies. For every trace they are asked in this order, and the last never declines.
const STRATEGIES: &[Maker] = &[
    stored::strategy,
    leads::strategy,
    test_cases::strategy,
    random_batches::strategy,
    revisit::strategy,
    mutation::strategy,
    planned::strategy,
    schedules::strategy,
    faults::strategy,
    chance::strategy,
];

pub fn strategies<'a>(context: &StrategyContext<'a>) -> Vec<Box<dyn Strategy + 'a>> {
    STRATEGIES.iter().filter_map(|strategy| strategy(context)).collect()
}
