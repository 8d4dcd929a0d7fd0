//! Which choices a state is first asked about, so that a question costs no more where actions take more arguments.

use std::ops::Range;

use foldhash::HashMap;
use itertools::Itertools;
use tla::{Call, Value};

use crate::trace::mix;

/// A model with no more choices than this, or than so many for each action, is always asked about all of them.
const MOST_ASKED: usize = 96;
const MOST_FOR_AN_ACTION: usize = 8;
/// How many more are tried for the actions of which the sample has none enabled.
const MOST_RETRIED: usize = 256;
/// Of the choices that have one argument, how many are weighed.
const MOST_WEIGHED: usize = 256;

pub struct Sampler {
    /// The choices of each action.
    actions: Vec<Range<u32>>,
    /// An action with more choices than this is sampled.
    quota: usize,
    /// By action and argument.
    having: HashMap<(usize, Value), Vec<u32>>,
}

impl Sampler {
    /// Takes each call with its action's number. Those of one action stand together.
    pub fn new<'a>(calls: impl Iterator<Item = (usize, &'a Call)>) -> Self {
        let (mut actions, mut having, mut last) = (Vec::<Range<u32>>::new(), HashMap::<_, Vec<_>>::default(), None);
        for ((action, call), choice) in calls.zip(0..) {
            match actions.last_mut().filter(|_| last == Some(action)) {
                Some(choices) => choices.end += 1,
                None => actions.push(choice..choice + 1),
            }
            last = Some(action);
            call.given_args()
                .unique()
                .for_each(|arg| having.entry((actions.len() - 1, arg.clone())).or_default().push(choice));
        }
        let most = MOST_ASKED.max(MOST_FOR_AN_ACTION * actions.len());
        let fits = |quota: &usize| actions.iter().map(|choices| choices.len().min(*quota)).sum::<usize>() <= most;
        Self { quota: (1..=most).take_while(fits).last().unwrap_or(1), actions, having }
    }

    pub fn is_whole(&self) -> bool {
        self.actions.iter().all(|choices| choices.len() <= self.quota)
    }

    pub fn size(&self) -> usize {
        self.actions.iter().map(|choices| choices.len().min(self.quota)).sum()
    }

    /// In order. Half of a wide action's share goes to the choices that have most arguments of the call that led here,
    /// since those are what it has enabled and what would show its effect.
    pub fn sample(&self, seed: u64, last: Option<&Call>) -> Vec<u32> {
        let of_action = |(action, choices): (usize, &Range<u32>)| {
            if choices.len() <= self.quota {
                return choices.clone().collect_vec();
            }
            let lists = last.into_iter().flat_map(Call::given_args).unique();
            let lists = lists.filter_map(|arg| self.having.get(&(action, arg.clone())));
            let related = lists.flat_map(|list| spread(list.len(), seed).take(MOST_WEIGHED).map(|place| list[place]));
            let counted = related.sorted_unstable().dedup_with_count();
            let best =
                counted.k_largest_by_key(self.quota / 2, |(shared, choice)| (*shared, mix(seed, u64::from(*choice))));
            best.map(|(_, choice)| choice).chain(by_chance(choices, seed)).unique().take(self.quota).sorted().collect()
        };
        self.actions.iter().enumerate().flat_map(of_action).collect()
    }

    /// More choices of the wide actions that have none among `enabled`.
    pub fn retried(&self, seed: u64, asked: &[u32], enabled: &[u32]) -> Vec<u32> {
        let is_barren =
            |choices: &&Range<u32>| choices.len() > self.quota && !enabled.iter().any(|it| choices.contains(it));
        let barren = self.actions.iter().filter(is_barren).collect_vec();
        let unasked = |choices| by_chance(choices, seed).filter(|choice| asked.binary_search(choice).is_err());
        barren.iter().flat_map(|choices| unasked(choices).take(MOST_RETRIED / barren.len())).collect()
    }
}

fn by_chance(choices: &Range<u32>, seed: u64) -> impl Iterator<Item = u32> {
    spread(choices.len(), mix(seed, choices.start.into())).map(|place| choices.start + place as u32)
}

/// Every number below `count` once, with neighbours far apart.
fn spread(count: usize, seed: u64) -> impl Iterator<Item = usize> {
    // A prime above the limit on choices shares no factor with any count.
    const STRIDE: usize = 104_729;
    let start = (seed % count.max(1) as u64) as usize;
    (0..count).map(move |step| (start + step * STRIDE) % count)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `Put(key, value)`, `Get(key)` and `Clear`.
    fn store(keys: i64, values: i64) -> Vec<(usize, Call)> {
        let call = |args: Vec<Value>| Call { operator: "".into(), args: args.into() };
        let key = |key: i64| Value::Str(key.to_string().into());
        let puts = (0..keys).cartesian_product(0..values).map(|(k, v)| (0, call(vec![key(k), Value::Int(v)])));
        puts.chain((0..keys).map(|k| (1, call(vec![key(k)])))).chain([(2, call(Vec::new()))]).collect()
    }

    fn sampler(calls: &[(usize, Call)]) -> Sampler {
        Sampler::new(calls.iter().map(|(action, call)| (*action, call)))
    }

    #[test]
    fn a_small_model_is_asked_about_everything() {
        let small = sampler(&store(5, 18));
        assert!(small.is_whole());
        assert_eq!(small.sample(7, None), Vec::from_iter(0..96));
    }

    #[test]
    fn a_wide_sample_is_bounded_and_has_every_action_and_the_read_of_what_was_written() {
        let calls = store(100, 100);
        let (wide, mut ever) = (sampler(&calls), std::collections::BTreeSet::new());
        for seed in 0..3_000 {
            let put = (mix(seed, 1) % 10_000) as u32;
            let sample = wide.sample(mix(seed, 2), Some(&calls[put as usize].1));
            assert!(sample.len() <= MOST_ASKED && sample.is_sorted_by(|a, b| a < b));
            assert!([put, 10_000 + put / 100, 10_100].iter().all(|choice| sample.contains(choice)), "{seed}");
            ever.extend(sample);
        }
        assert_eq!(ever.len(), calls.len());
    }

    #[test]
    fn an_action_with_nothing_enabled_gets_more_tries() {
        let wide = sampler(&store(100, 100));
        let asked = wide.sample(1, None);
        let more = wide.retried(1, &asked, &[asked[0]]);
        assert_eq!(
            Vec::from_iter(asked.iter().chain(&more).copied().filter(|it| *it >= 10_000).sorted()),
            Vec::from_iter(10_000..=10_100)
        );
        assert!(more.iter().all(|choice| *choice >= 10_000));
    }
}
