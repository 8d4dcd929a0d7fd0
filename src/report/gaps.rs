//! What a run did not reach, or cannot know that it reached, in sentences.

use base::text::{count, counted, list_of_at_most};
use itertools::Itertools;

use super::laws::uncovered;
use crate::results::{StoppedBy, Summary};

const MOST_NAMED: usize = 8;

pub fn growth(summary: &Summary) -> Option<String> {
    // A run that had nothing left to try would reach no more with more time.
    let last = summary.last_growth_at.filter(|_| summary.stopped_by != StoppedBy::Finished)?;
    Some(match summary.is_growing()? {
        true => "Coverage was still growing when the run ended, so a longer run is likely to reach more.".to_owned(),
        false => format!(
            "Coverage stopped growing: the last {} of {} requests found no new state or transition.",
            count(summary.requests.saturating_sub(last)),
            count(summary.requests)
        ),
    })
}

pub fn gaps(summary: &Summary) -> Vec<String> {
    let model = &summary.model;
    let states = match model.total_states {
        Some(total) if total > model.states => {
            Some(format!("{} of the model's {} states were never reached.", count(total - model.states), count(total)))
        }
        Some(_) => None,
        None if summary.has_model() => {
            Some("The model's states were not counted, so it is unknown how many were never reached.".to_owned())
        }
        None => Some("With no model, it is unknown how many states were never reached.".to_owned()),
    };
    let transitions = summary.coverage.as_ref().and_then(|it| it.model.as_ref()).and_then(|model| {
        let missed =
            model.allowed_transitions.of?.checked_sub(model.allowed_transitions.reached).filter(|it| *it > 0)?;
        Some(format!("Never taken: {} that the model allows.", counted(missed, "transition")))
    });
    let named = |lead: &str, names: Vec<&str>| {
        (!names.is_empty()).then(|| format!("{lead}: {}.", list_of_at_most(&names, MOST_NAMED)))
    };
    let failing = summary.endpoints.iter().filter(|(_, it)| it.ok == 0 && it.sent() > 0).map(|(line, _)| line.as_str());
    let resources = || summary.laws.0.values();
    let is_missed = |law: &&String| resources().all(|it| !it.tested.contains_key(*law));
    let laws = resources().flat_map(|it| &it.applicable).unique().filter(is_missed).map(String::as_str);
    let all = [
        states,
        transitions,
        growth(summary),
        named("Never called", summary.uncalled().collect()),
        named("Never succeeded", failing.collect()),
        named("Laws that apply and were never tested", laws.collect()),
        named("Resources that no law covers", uncovered(&summary.laws).into_values().flatten().collect()),
    ];
    all.into_iter().flatten().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn growth_goes_by_the_last_fifth_of_the_requests() {
        let said = |last, stopped_by| {
            growth(&Summary { requests: 1_000, last_growth_at: Some(last), stopped_by, ..Summary::default() })
        };
        assert!(said(800, StoppedBy::Time).unwrap().contains("still growing"));
        assert!(said(700, StoppedBy::Time).unwrap().contains("the last 300 of 1,000 requests"));
        assert_eq!(said(900, StoppedBy::Finished), None);
    }
}
