//! The reads that name no entity, such as a cart's or the stock's: which are worth sending, and by whom.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::bind::plan::{CallKind, Plan};
use super::facts::{Facts, Snapshot, Source, Spread, small_fields};
use super::rules::model::Part;
use super::rules::vocabulary::Value;
use crate::trace::{Json, hash_of};

const MOST_SINGLETONS: usize = 8;
/// After so many rounds of reads, one that has never changed is left, and so is a user who has never been let in.
const PATIENCE: usize = 150;
/// Users who have seen the same in so many different responses see one thing.
const ALIKE_AFTER: usize = 4;

struct Singleton {
    action: usize,
    users: Vec<Value>,
    admitted: BTreeSet<Value>,
    rounds: usize,
    /// A hash of each response that all users agreed on.
    agreed: BTreeSet<u64>,
    is_personal: bool,
}

pub struct Singletons(Vec<Singleton>);

impl Singletons {
    pub fn new(plan: &Plan) -> Self {
        let reads = plan.actions.iter().enumerate().filter(|(_, it)| {
            it.call_kind == CallKind::OtherRead && it.head.params.iter().all(|it| it.part == Part::Caller)
        });
        let all = reads.take(MOST_SINGLETONS).map(|(action, read)| {
            let users = read.head.params.first().map_or(1, |caller| plan.sorts[caller.sort].members.len());
            let (admitted, agreed) = Default::default();
            Singleton { action, users: (0..users as Value).collect(), admitted, rounds: 0, agreed, is_personal: false }
        });
        Self(all.collect())
    }

    /// Each action, and who is to send it.
    pub fn due(&self) -> Vec<(usize, Vec<Value>)> {
        let readers = |it: &Singleton| {
            let users = it.users.iter().copied().filter(|user| it.rounds < PATIENCE / 10 || it.admitted.contains(user));
            match (it.is_personal, it.agreed.len()) {
                (false, ..=1) if it.rounds >= PATIENCE => Vec::new(),
                (false, ALIKE_AFTER..) => users.filter(|user| it.admitted.contains(user)).take(1).collect(),
                _ => users.collect(),
            }
        };
        self.0.iter().map(|it| (it.action, readers(it))).filter(|(_, users)| !users.is_empty()).collect()
    }

    /// `bodies` has what each user got, unless they were refused.
    pub fn note(
        &mut self,
        (plan, facts): (&Plan, &mut Facts),
        snapshot: &mut Snapshot,
        action: usize,
        bodies: Vec<(Value, Option<Json>)>,
    ) {
        let Some(own) = self.0.iter_mut().find(|it| it.action == action) else { return };

        let seen = Vec::from_iter(
            bodies.into_iter().filter_map(|(user, body)| Some((user, small_fields(&body?, &plan.fields)))),
        );
        own.rounds += 1;
        own.admitted.extend(seen.iter().map(|(user, _)| *user));
        match seen.iter().map(|(_, shown)| shown).all_equal_value() {
            Ok(shown) => _ = own.agreed.insert(hash_of(shown)),
            Err(_) => own.is_personal |= !seen.is_empty(),
        }
        if seen.iter().all(|(_, shown)| shown.is_empty())
            && !seen.is_empty()
            && own.agreed.len() <= 1
            && !own.is_personal
        {
            own.rounds = PATIENCE;
        }
        let is_own = |source: usize| matches!(facts.sources[source], Source::Single(own, ..) if own == action);
        snapshot.retain(|(source, _), _| !is_own(*source));
        let choices = Vec::from_iter(
            plan.sorts.iter().enumerate().skip(plan.kinds.len()).filter(|(sort, _)| Some(*sort) != plan.users),
        );
        for (user, shown) in seen {
            for (mut path, value) in shown {
                let keyed = choices
                    .iter()
                    .find_map(|(sort, it)| Some((*sort, it.members.iter().position(|it| Some(it) == path.last())?)));
                path.truncate(path.len() - usize::from(keyed.is_some()));
                let (spread, member) =
                    keyed.map_or((Spread::Readers, user as usize), |(sort, member)| (Spread::Members(sort), member));
                facts.set(snapshot, Source::Single(action, path, spread), member, value);
            }
        }
    }
}
