//! The simplest conjunction that holds in some cases and fails in others.

use std::cmp::Reverse;

use fixedbitset::FixedBitSet as Rows;
use itertools::Itertools;

use super::literals::{Literal, QUANTIFIER_COST};
use crate::learn::rules::formula::Test;

/// Only so many of the cheapest literals are paired up.
const MOST_ALTERNATIVES: usize = 250;
const EITHER_COST: u32 = 2;

pub struct Separation<'a> {
    yes: &'a Rows,
    no: &'a Rows,
    pub clauses: Vec<Literal>,
}

impl<'a> Separation<'a> {
    pub fn new(yes: &'a Rows, no: &'a Rows) -> Self {
        Self { yes, no, clauses: Vec::new() }
    }

    /// The cases that ought to fail, and pass all clauses but those at the places `without`.
    fn passing(&self, without: &[usize]) -> Rows {
        let mut left = self.no.clone();
        let clauses = self.clauses.iter().enumerate().filter(|(place, _)| !without.contains(place));
        clauses.for_each(|(_, clause)| left.intersect_with(&clause.rows));
        left
    }

    pub fn unexplained(&self) -> Rows {
        self.passing(&[])
    }

    pub fn is_exact(&self) -> bool {
        self.unexplained().is_clear()
    }

    /// Adds literals that hold wherever they must, the cheapest first, for as long as they explain more.
    pub fn add(&mut self, literals: &[Literal]) {
        let mut left = self.unexplained();
        let valid = Vec::from_iter(literals.iter().filter(|it| self.yes.is_subset(&it.rows)));
        for literal in valid.iter().sorted_by_cached_key(|it| (it.cost, Reverse(self.no.difference_count(&it.rows)))) {
            if !left.is_subset(&literal.rows) {
                left.intersect_with(&literal.rows);
                self.clauses.push((*literal).clone());
            }
        }
        self.drop_needless();
        while let Some((pair, better)) = self.replacement(&valid) {
            pair.into_iter().rev().for_each(|place| _ = self.clauses.remove(place));
            self.clauses.push(better);
            self.drop_needless();
        }
    }

    /// Adds the disjunction of two literals that explains most of the rest. Says whether there was one.
    pub fn add_either(&mut self, literals: &[Literal]) -> bool {
        let left = self.unexplained();
        let is_useful = |it: &&Literal| {
            !self.yes.is_subset(&it.rows) && !self.yes.is_disjoint(&it.rows) && !left.is_subset(&it.rows)
        };
        let useful = Vec::from_iter(literals.iter().filter(is_useful).take(MOST_ALTERNATIVES));
        let mut best = None;
        for (place, one) in useful.iter().enumerate() {
            let [mut lacking, mut open] = [self.yes, &left].map(Rows::clone);
            lacking.difference_with(&one.rows);
            open.difference_with(&one.rows);
            for other in useful[place + 1..].iter().filter(|other| lacking.is_subset(&other.rows)) {
                let score = (open.difference_count(&other.rows), Reverse(one.cost + other.cost));
                if score.0 > 0 && best.is_none_or(|(most, _)| score > most) {
                    best = Some((score, [one, other]));
                }
            }
        }
        let Some((_, [one, other])) = best else { return false };
        let test = Test::Either(Box::new(one.test.clone()), Box::new(other.test.clone()));
        self.clauses.push(Literal { test, cost: one.cost + other.cost + EITHER_COST, rows: &one.rows | &other.rows });
        self.drop_needless();
        true
    }

    /// The dearest go first.
    fn drop_needless(&mut self) {
        self.clauses.sort_by_key(|clause| clause.cost);
        let left = self.unexplained();
        for place in (0..self.clauses.len()).rev() {
            if self.passing(&[place]) == left {
                self.clauses.remove(place);
            }
        }
    }

    /// Two clauses, and one literal that is simpler and explains as much.
    fn replacement(&self, valid: &[&Literal]) -> Option<([usize; 2], Literal)> {
        let left = self.unexplained();
        (0..self.clauses.len()).array_combinations().find_map(|[one, other]| {
            let mut theirs = self.passing(&[one, other]);
            theirs.difference_with(&left);
            let [low, high] = [one, other].map(|place| self.clauses[place].cost);
            // A plain clause reads better by itself than folded into a quantifier.
            let cost = if low > QUANTIFIER_COST { low + high - 1 } else { high };
            let better =
                valid.iter().filter(|it| it.cost <= cost && it.rows.is_disjoint(&theirs)).min_by_key(|it| it.cost)?;
            Some(([one, other], (*better).clone()))
        })
    }
}
