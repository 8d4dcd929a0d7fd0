//! The simplest conjunction that holds in some cases and fails in others.

use std::cmp::Reverse;

use fixedbitset::FixedBitSet as Rows;
use itertools::Itertools;

use super::literals::{Literal, QUANTIFIER_COST, complement};
use crate::learn::rules::formula::Test;

/// Only so many of the cheapest literals are paired up.
const MOST_ALTERNATIVES: usize = 250;
/// The cost of the dearest test that is simple.
const SIMPLE: u32 = 3;
/// The same for one that a person would think of.
pub const PLAUSIBLE: u32 = 8;
const EITHER_COST: u32 = 2;
const DEAREST_EXCEPTION: u32 = 14;
/// It is small because each clause is the best fit among hundreds.
const MOST_CHANCE: f64 = 0.000_01;

#[derive(Clone)]
pub struct Separation<'a> {
    yes: &'a Rows,
    no: &'a Rows,
    pub clauses: Vec<Literal>,
    /// How many cases a clause must explain that cheaper ones do not: a simple clause, and any other.
    pub least_gain: [usize; 2],
    /// The most that an implausible clause must explain besides.
    pub surcharge: u32,
}

fn either(one: Literal, other: Literal) -> Literal {
    let (cost, rows) = (one.cost + other.cost + EITHER_COST, &one.rows | &other.rows);
    Literal { test: Test::Either(Box::new(one.test), Box::new(other.test)), cost, rows }
}

impl<'a> Separation<'a> {
    pub fn new(yes: &'a Rows, no: &'a Rows) -> Self {
        Self { yes, no, clauses: Vec::new(), least_gain: [1, 1], surcharge: 0 }
    }

    fn is_worth(&self, cost: u32, gain: usize) -> bool {
        let [simple, other] = self.least_gain;
        // The dearer a clause is, the more of its like there are that could fit by chance.
        gain >= if cost <= SIMPLE {
            simple
        } else {
            other + cost.saturating_sub(PLAUSIBLE).min(self.surcharge) as usize
        }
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

    pub fn cost(&self) -> u32 {
        self.clauses.iter().map(|clause| clause.cost).sum()
    }

    /// Adds literals that hold wherever they must, for as long as they explain more: the plain ones by their cost, and
    /// then the others by what they explain for it.
    pub fn add(&mut self, literals: &[Literal]) {
        let mut left = self.unexplained();
        let valid = Vec::from_iter(literals.iter().filter(|it| self.yes.is_subset(&it.rows)));
        let (plain, dear): (Vec<&Literal>, Vec<_>) = valid.iter().partition(|it| it.cost <= QUANTIFIER_COST);
        for literal in
            plain.into_iter().sorted_by_cached_key(|it| (it.cost, Reverse(self.no.difference_count(&it.rows))))
        {
            if self.is_worth(literal.cost, left.difference_count(&literal.rows)) {
                left.intersect_with(&literal.rows);
                self.clauses.push(literal.clone());
            }
        }
        // Among so many, several that fit by chance would share out what one explains.
        loop {
            let gains = dear
                .iter()
                .map(|it| (left.difference_count(&it.rows), *it))
                .filter(|(gain, it)| self.is_worth(it.cost, *gain));
            let Some((_, best)) = gains.min_by_key(|(gain, it)| Reverse(gain * 1_000 / it.cost as usize)) else {
                break;
            };
            left.intersect_with(&best.rows);
            self.clauses.push(best.clone());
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
                if self.is_worth(one.cost + other.cost + EITHER_COST, score.0)
                    && best.is_none_or(|(most, _)| score > most)
                {
                    best = Some((score, [one, other]));
                }
            }
        }
        let Some((_, [one, other])) = best else { return false };
        self.clauses.push(either((*one).clone(), (*other).clone()));
        self.drop_needless();
        true
    }

    /// Adds a disjunction of three literals, if that explains all the rest: a check that only applies while two other
    /// things hold.
    pub fn add_exception(&mut self, literals: &[Literal]) -> Option<()> {
        let (left, plausible) = (self.unexplained(), &literals[..literals.partition_point(|it| it.cost <= PLAUSIBLE)]);
        let mut refusals = Separation::new(&left, self.yes);
        refusals.add(plausible);
        let negation = |clause: &Literal| plausible.iter().find(|it| it.rows == complement(&clause.rows)).cloned();
        let parts: Vec<_> = refusals.clauses.iter().map(negation).collect::<Option<_>>()?;
        let is_exact = refusals.is_exact() && parts.len() == 3;
        let clause = parts.into_iter().reduce(either).filter(|it| is_exact && it.cost <= DEAREST_EXCEPTION)?;
        self.clauses.extend(self.is_worth(clause.cost, left.count_ones(..)).then_some(clause));
        self.drop_needless();
        Some(())
    }

    /// Where successes are rare, many tests hold in all of them by chance. Drops those, but for the ones to be expected.
    pub fn drop_coincidences(&mut self, is_expected: impl Fn(&Test) -> bool) {
        while let Some(place) = (0..self.clauses.len())
            .filter(|place| !is_expected(&self.clauses[*place].test) && self.chance(*place) > MOST_CHANCE)
            .max_by(|one, other| self.chance(*one).total_cmp(&self.chance(*other)))
        {
            self.clauses.remove(place);
        }
    }

    /// Fisher's exact test: how likely it is that no success breaks this clause, if successes fall at random among the
    /// cases that pass the other clauses.
    fn chance(&self, place: usize) -> f64 {
        let [successes, unexplained, refusals] =
            [self.yes, &self.unexplained(), &self.passing(&[place])].map(|rows| rows.count_ones(..));
        (unexplained + 1..=refusals).map(|count| count as f64 / (count + successes) as f64).product()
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

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};

    use super::*;
    use crate::learn::induce::literals::{complement, rows};
    use crate::learn::rules::formula::Term;
    use crate::trace::Rng;

    /// Thirty unrelated tests of 400 cases.
    fn literals(rng: &mut Rng) -> Vec<Literal> {
        let literal = |place| Literal {
            test: Test::AtLeast(Term::Value(place), 0),
            cost: rng.random_range(1..8),
            rows: rows((0..400).map(|_| rng.random_ratio(2, 3))),
        };
        (0..30).map(literal).collect()
    }

    #[test]
    fn a_hidden_conjunction_with_an_either_or_is_found_and_nothing_more() {
        for seed in 0..50 {
            let all = literals(&mut Rng::seed_from_u64(seed));
            let yes = &(&all[3].rows & &all[17].rows) & &(&all[5].rows | &all[9].rows);
            let no = complement(&yes);
            let mut separation = Separation::new(&yes, &no);
            separation.add(&all);
            assert!(!separation.is_exact() && separation.add_either(&all) && separation.is_exact(), "seed {seed}");
            let either = Test::Either(Box::new(all[5].test.clone()), Box::new(all[9].test.clone()));
            let found = Vec::from_iter(separation.clauses.iter().map(|clause| &clause.test));
            assert!(
                found.len() == 3 && [&all[3].test, &all[17].test, &either].iter().all(|it| found.contains(it)),
                "seed {seed}"
            );
        }
    }

    #[test]
    fn where_successes_are_rare_only_the_clause_that_is_no_coincidence_stays() {
        let mut coincidences = 0;
        for seed in 0..50 {
            let rng = &mut Rng::seed_from_u64(seed);
            let mut all = literals(rng);
            all[0].rows = rows((0..400).map(|row| row < 100));
            all[0].cost = 1;
            all[1..].iter_mut().for_each(|it| it.rows = rows((0..400).map(|_| rng.random_ratio(5, 6))));
            let yes = rows((0..400).map(|row| row < 12));
            let no = complement(&yes);
            let mut separation = Separation::new(&yes, &no);
            separation.add(&all);
            coincidences += separation.clauses.len() - 1;
            separation.drop_coincidences(|_| false);
            assert_eq!(Vec::from_iter(separation.clauses.iter().map(|it| &it.test)), [&all[0].test], "seed {seed}");
        }
        assert!(coincidences > 50);
    }

    #[test]
    fn chance_has_no_explanation() {
        let rng = &mut Rng::seed_from_u64(1);
        let yes = rows((0..400).map(|_| rng.random()));
        let (all, no) = (literals(rng), complement(&yes));
        let mut separation = Separation::new(&yes, &no);
        separation.add(&all);
        assert!(separation.clauses.is_empty() && !separation.add_either(&all));
    }
}
