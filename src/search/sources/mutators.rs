//! Mutators make a new trace out of one that added coverage.

use rand::RngExt;
use rand::seq::IteratorRandom;

use crate::api::Inventory;
use crate::run::Catalog;
use crate::trace::cluster::rotated;
use crate::trace::{Rng, Step, Together, random_delay};

/// Changes a trace that added coverage. A function with the signature of `mutate` is one.
pub trait Mutator: Send + Sync {
    /// Changes `trace`, which is never empty, or says that it could not.
    fn mutate(&self, trace: &mut Vec<Step>, material: &mut Material) -> bool;
}

/// What a mutator has to work with.
pub struct Material<'a> {
    pub(crate) rng: &'a mut Rng,
    pub(crate) catalog: &'a Catalog,
    pub(crate) other: &'a [Step],
    /// What the parent trace made.
    pub(crate) inventory: &'a Inventory,
}

impl Material<'_> {
    /// A number from 0 up to, but not including, `bound`; or 0 if that is 0. It comes from the campaign's seed.
    pub fn below(&mut self, bound: usize) -> usize {
        self.rng.random_range(0..bound.max(1))
    }

    /// Any action, with any of its arguments.
    pub fn random_step(&mut self) -> Step {
        self.catalog.random(self.inventory, self.rng)
    }

    /// Another trace that added coverage.
    pub fn other_trace(&self) -> &[Step] {
        self.other
    }
}

impl<F: Fn(&mut Vec<Step>, &mut Material) -> bool + Send + Sync> Mutator for F {
    fn mutate(&self, trace: &mut Vec<Step>, material: &mut Material) -> bool {
        self(trace, material)
    }
}

pub fn built_in(has_groups: bool, is_cluster: bool) -> Vec<Box<dyn Mutator>> {
    let mut mutators: Vec<Box<dyn Mutator>> = vec![
        Box::new(swap),
        Box::new(insert),
        Box::new(delete),
        Box::new(duplicate),
        Box::new(change_argument),
        Box::new(change_actor),
        Box::new(splice),
    ];
    if has_groups {
        mutators.extend([Box::new(regroup) as Box<dyn Mutator>, Box::new(shift)]);
    }
    if is_cluster {
        mutators.extend([Box::new(change_member) as Box<dyn Mutator>, Box::new(change_wait)]);
    }
    mutators
}

/// Sends a call to another member, or puts a fault on others.
#[expect(clippy::ptr_arg, reason = "the signature is the trait's")]
fn change_member(trace: &mut Vec<Step>, material: &mut Material) -> bool {
    let (index, names) = (material.below(trace.len()), material.catalog.members());
    let moved = rotated(&trace[index..=index], names, 1 + material.below(names.len() - 1)).remove(0);
    std::mem::replace(&mut trace[index], moved) != trace[index]
}

#[expect(clippy::ptr_arg, reason = "the signature is the trait's")]
fn change_wait(trace: &mut Vec<Step>, material: &mut Material) -> bool {
    let index = material.below(trace.len());
    trace[index].no_wait ^= true;
    true
}

#[expect(clippy::ptr_arg, reason = "the signature is the trait's")]
fn swap(trace: &mut Vec<Step>, material: &mut Material) -> bool {
    let (a, b) = (material.below(trace.len()), material.below(trace.len()));
    trace.swap(a, b);
    trace[a] != trace[b]
}

fn insert(trace: &mut Vec<Step>, material: &mut Material) -> bool {
    trace.insert(material.below(trace.len() + 1), material.random_step());
    true
}

fn delete(trace: &mut Vec<Step>, material: &mut Material) -> bool {
    trace.remove(material.below(trace.len()));
    !trace.is_empty()
}

fn duplicate(trace: &mut Vec<Step>, material: &mut Material) -> bool {
    let from = material.below(trace.len());
    trace.insert(from + 1 + material.below(trace.len() - from), trace[from].clone());
    true
}

fn replace_one(
    trace: &mut [Step],
    material: &mut Material,
    change: fn(&Catalog, &Step, &mut Rng) -> Option<Step>,
) -> bool {
    let first = material.below(trace.len());
    let changed = (first..trace.len())
        .chain(0..first)
        .find_map(|index| Some((index, change(material.catalog, &trace[index], material.rng)?)));
    changed.map(|(index, step)| trace[index] = step).is_some()
}

#[expect(clippy::ptr_arg, reason = "the signature is the trait's")]
fn change_argument(trace: &mut Vec<Step>, material: &mut Material) -> bool {
    replace_one(trace, material, Catalog::with_other_argument)
}

#[expect(clippy::ptr_arg, reason = "the signature is the trait's")]
fn change_actor(trace: &mut Vec<Step>, material: &mut Material) -> bool {
    replace_one(trace, material, Catalog::with_other_actor)
}

fn splice(trace: &mut Vec<Step>, material: &mut Material) -> bool {
    trace.truncate(1 + material.below(trace.len()));
    let from = material.below(material.other.len());
    trace.extend_from_slice(&material.other[from..]);
    !material.other.is_empty()
}

/// Takes a step out of its group, or sends it together with the next one.
#[expect(clippy::ptr_arg, reason = "the signature is the trait's")]
fn regroup(trace: &mut Vec<Step>, material: &mut Material) -> bool {
    let (index, fresh) = (material.below(trace.len()), material.rng.random());
    match &mut trace[index..] {
        [step, ..] if step.together.is_some() => step.together = None,
        [step, next, ..] => {
            let group =
                next.together.get_or_insert(Together { group: fresh, delay_us: random_delay(material.rng) }).group;
            step.together = Some(Together { group, delay_us: 0 });
        }
        _ => return false,
    }
    true
}

#[expect(clippy::ptr_arg, reason = "the signature is the trait's")]
fn shift(trace: &mut Vec<Step>, material: &mut Material) -> bool {
    let member = trace.iter_mut().filter_map(|step| step.together.as_mut()).choose(material.rng);
    member.map(|member| member.delay_us = random_delay(material.rng)).is_some()
}
