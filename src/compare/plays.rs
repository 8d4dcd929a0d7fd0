//! Plays a script on one version, and lists where the answers are not those of the script.

use base::error::Result;

use super::diff::{Aspect, Diff, Difference};
use super::matching::Matching;
use super::noise::Topic;
use super::script::{Line, Player, Seen};
use crate::api::{ApiMap, Claim, scalars};
use crate::trace::{Json, NEW};

/// A line that was answered differently.
pub struct Deviation {
    pub line: usize,
    pub seen: Seen,
    pub differences: Vec<(Topic, Difference)>,
}

impl Deviation {
    pub fn is_only_added(&self) -> bool {
        self.differences.iter().all(|(_, it)| it.aspect == Aspect::Added)
    }
}

pub struct Play {
    pub deviations: Vec<Deviation>,
    /// How many lines were compared before the two runs parted.
    pub length: usize,
    pub states: Vec<u64>,
}

impl Play {
    pub fn has(&self, line: usize, topic: &Topic) -> bool {
        self.deviations.iter().any(|it| it.line == line && it.differences.iter().any(|(own, _)| own == topic))
    }
}

/// Unless a reset `wipes` the data, each version has other entities besides those of the trace.
pub fn play(mut player: Player, lines: &[Line], api: Option<&ApiMap>, wipes: bool) -> Result<Play> {
    let (mut matching, mut deviations, mut length) = (Matching::default(), Vec::new(), 0);
    for (index, line) in lines.iter().enumerate() {
        let record = player.play(line, &matching)?;
        let new = record.as_ref().and_then(|record| Seen::of(record, player.inventory()));
        let (old, new) = match (&line.seen, new) {
            (Some(old), Some(new)) if !old.exchange.is_mishap() => (old, new),
            (None, None) if record.is_some_and(|restart| restart.is_ok()) => continue,
            (Some(old), None) if old.is_read => continue,
            _ => break,
        };
        length = index + 1;
        pair(&mut matching, old, &new);
        let is_comparable = wipes || is_about_own_entities(line, &player);
        let differences = match status_difference(old, &new) {
            _ if is_ambiguous(&matching, old, &new, api) => Vec::new(),
            Some(_) if !is_comparable && [old, &new].iter().any(|it| it.exchange.status() == Some(404)) => Vec::new(),
            Some(difference) => vec![difference],
            None if is_comparable => {
                let diff = Diff::of(&old.shown(), &new.shown(), &matching);
                diff.made_up.iter().for_each(|(old, new)| matching.pair(old, new));
                diff.differences
            }
            None => Vec::new(),
        };
        // After that, all else would differ too.
        let have_parted = !old.is_read && old.has_succeeded != new.has_succeeded || new.exchange.is_mishap();
        if !differences.is_empty() {
            let differences = differences.into_iter().map(|it| (Topic::of(&line.step, &it), it)).collect();
            deviations.push(Deviation { line: index, seen: new, differences });
        }
        if have_parted {
            break;
        }
    }
    Ok(Play { deviations, length, states: player.finish()? })
}

fn pair(matching: &mut Matching, old: &Seen, new: &Seen) {
    matching.pair(old.exchange.request.url.authority(), new.exchange.request.url.authority());
    matching.pair_requests(&old.sent, &new.sent);
    for (name, keys) in &old.keys {
        new.keys.iter().filter(|(other, _)| other == name).for_each(|(_, other)| matching.pair_keys(keys, other));
    }
    if let [Some(old), Some(new)] = [old, new].map(|it| it.exchange.reply.as_ref().ok()?.header("etag")) {
        matching.pair(old, new);
    }
}

fn status_difference(old: &Seen, new: &Seen) -> Option<Difference> {
    let (old, new) = (old.status(), new.status());
    (old != new).then(|| Difference {
        aspect: Aspect::Status,
        place: format!("{old}, {new}"),
        pointers: Default::default(),
    })
}

fn is_about_own_entities(line: &Line, player: &Player) -> bool {
    let named = line.step.args.values().filter_map(|name| player.inventory().named(name.as_str()?));
    let claims = Vec::from_iter(named.map(|entity| entity.claim));
    !claims.contains(&Claim::Found) && (!claims.is_empty() || line.step.args.contains_key(NEW))
}

/// Whether both runs were sent one number as an id, which names an entity in only one of them.
fn is_ambiguous(matching: &Matching, old: &Seen, new: &Seen, api: Option<&ApiMap>) -> bool {
    let takes_an_id = |pointer: &str| {
        let is_key = |name: &str| api.is_some_and(|api| api.is_reference(name) || api.field(name).holds_ids);
        pointer.starts_with("/path/") || pointer.split('/').any(is_key)
    };
    let is_so = |(pointer, value): &(String, &Json)| {
        matching.is_ambiguous(value) && new.sent.pointer(pointer) == Some(value) && takes_an_id(pointer)
    };
    scalars(&old.sent, usize::MAX).iter().any(is_so)
}
