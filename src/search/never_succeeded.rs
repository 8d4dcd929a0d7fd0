//! Tells of the actions that never succeeded, with those that wait for one cause in one line.

use base::text::list_of_at_most;
use indexmap::IndexMap;

use crate::results::never_succeeded;
use crate::run::{Obstacle, Setup};
use crate::secrets::mask;
use crate::trace::CountsByAction;

/// Gives each such action the refusal that discovery got furthest with, which says more than the last one.
pub fn note_obstacles(setup: &Setup, actions: &mut CountsByAction) {
    for (action, counts) in actions.iter_mut().filter(|(_, counts)| counts.ok == 0 && !counts.is_denied()) {
        match setup.discovery.as_ref().and_then(|it| it.obstacle(action)) {
            Some(Obstacle::Refusal { text, answer }) => counts.note_obstacle(|| mask(&text), Some(&answer)),
            Some(Obstacle::Waits { noun, .. }) => counts.waits_for = Some(noun),
            None => {}
        }
    }
}

pub fn warnings(setup: &Setup, actions: &CountsByAction) -> Vec<String> {
    let (mut alone, mut waiting) = (Vec::new(), IndexMap::<_, Vec<&str>>::new());
    for (action, counts) in actions.iter().filter(|(action, counts)| counts.ok == 0 && !setup.target.holds_back(action))
    {
        match setup.discovery.as_ref().and_then(|it| it.obstacle(action)) {
            Some(Obstacle::Waits { noun, maker }) if counts.waits_for.is_some() => {
                waiting.entry((noun, maker)).or_default().push(action)
            }
            _ => alone.push((action, counts)),
        }
    }
    alone.retain(|(action, _)| waiting.keys().all(|(_, maker)| maker.as_ref() != Some(action)));
    waiting.sort_by(|_, one, _, other| other.len().cmp(&one.len()));
    let group = |((noun, maker), names): (&(String, Option<String>), &Vec<&str>)| {
        let cause = match maker.as_ref().and_then(|it| actions.get_key_value(it)) {
            Some((maker, counts)) if counts.ok == 0 => never_succeeded(maker, counts),
            Some((maker, _)) => format!("{maker} succeeded, and its key was not found"),
            None => "no operation was seen to create or list one".to_owned(),
        };
        let verb = if names.len() == 1 { "waits" } else { "wait" };
        format!("{} never succeeded and {verb} for some {noun} ({}): {cause}", names.len(), list_of_at_most(names, 4))
    };
    waiting.iter().map(group).chain(alone.into_iter().map(|(action, counts)| never_succeeded(action, counts))).collect()
}
