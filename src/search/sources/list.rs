//! The list of supplies.

use super::step_source::Supply;
use super::stock::Stock;
use super::{chance, mutation, planned, revisit, seeds, stored};

type Maker = for<'a> fn(&Stock<'a>) -> Option<Box<dyn Supply + 'a>>;

/// Each says for itself whether it applies. For every trace they are asked in this order, and the last never declines.
const SUPPLIES: &[Maker] =
    &[stored::supply, seeds::supply, revisit::supply, mutation::supply, planned::supply, chance::supply];

pub fn supplies<'a>(stock: &Stock<'a>) -> Vec<Box<dyn Supply + 'a>> {
    SUPPLIES.iter().filter_map(|supply| supply(stock)).collect()
}
