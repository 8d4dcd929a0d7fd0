//! Lists findings that share a cause as one. Each keeps its id and its reproducer inside it.

use base::text::list_of;
use indexmap::IndexMap;
use itertools::Itertools;

use super::finding::{Finding, Grouping};
use super::rank::rank;
use crate::trace::Severity;

/// Gives the worst first.
pub fn fold(findings: Vec<Finding>, fail_on: Severity) -> Vec<Finding> {
    let untriggered = findings.iter().filter(|it| it.grouping.trigger.is_none());
    let sizes = untriggered.filter_map(|finding| Some(finding.grouping.shared.as_ref()?.id.clone())).counts();
    let mut groups = IndexMap::<_, Vec<_>>::new();
    for finding in findings {
        let Grouping { shared, trigger, .. } = &finding.grouping;
        let shared = || shared.as_ref().filter(|shared| sizes[&shared.id] >= shared.least).map(|it| &it.id);
        groups.entry(trigger.as_ref().or_else(shared).unwrap_or(&finding.id).clone()).or_default().push(finding);
    }
    groups.into_iter().filter_map(|(id, members)| as_one(id, members, fail_on)).sorted_by_key(rank).collect()
}

pub fn unfold(findings: Vec<Finding>) -> Vec<Finding> {
    findings.into_iter().flat_map(|it| if it.members.is_empty() { vec![it] } else { it.members }).collect()
}

/// Whether enough like it have been told in full.
pub fn is_one_more_of_many<'a>(finding: &Finding, all: impl Iterator<Item = &'a Finding>) -> bool {
    match &finding.grouping {
        Grouping { trigger: trigger @ Some(_), .. } => all.filter(|it| it.grouping.trigger == *trigger).count() > 1,
        Grouping { shared, .. } => {
            shared.as_ref().is_some_and(|it| all.filter(|other| other.grouping.shared == *shared).count() > it.least)
        }
    }
}

/// The member that matters most speaks for them all.
fn as_one(id: String, mut members: Vec<Finding>, fail_on: Severity) -> Option<Finding> {
    if members.len() == 1 && members[0].id == id {
        return members.pop();
    }
    let is_telling =
        members.iter().flat_map(|it| &it.grouping.shared).any(|shared| shared.is_telling && shared.id == id);
    let excuses_all = |it: &Finding| is_telling && (it.grouping.is_waived_by_id || it.in_baseline);
    let lead = members
        .iter()
        .min_by_key(|it| (!excuses_all(it), !it.fails(fail_on), rank(it), it.unshrunk, it.steps))?
        .clone();
    let others = Vec::from_iter(members.iter().map(|it| it.action.as_str()).filter(|it| *it != lead.action).unique());
    let message = if others.is_empty() {
        lead.message.clone()
    } else {
        format!("{} (also in {})", lead.message, list_of(&others))
    };
    let (count, first_request) =
        (members.iter().map(|it| it.count).sum(), members.iter().map(|it| it.first_request).min()?);
    Some(Finding { id, message, count, first_request, members, ..lead })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::findings::finding::{Grouping, SharedCause};
    use crate::trace::Kind;

    fn finding(action: &str, cause: &str, is_telling: bool) -> Finding {
        let shared = Some(SharedCause { id: cause.to_owned(), least: 3, is_telling });
        let plain = Finding::new(Kind::ErrorResponse, action, "it failed".to_owned(), Some(500));
        Finding { id: action.to_owned(), grouping: Grouping { shared, ..Grouping::default() }, ..plain }
    }

    #[test]
    fn enough_with_one_cause_are_one_and_come_apart_again() {
        let all =
            [("a", "x"), ("b", "y"), ("c", "x"), ("d", "y"), ("e", "x")].map(|(it, cause)| finding(it, cause, true));
        let folded = fold(all.to_vec(), Severity::Critical);
        let seen = Vec::from_iter(folded.iter().map(|it| (it.id.as_str(), it.count, it.message.as_str())));
        assert_eq!(seen, [("x", 3, "it failed (also in c, e)"), ("b", 1, "it failed"), ("d", 1, "it failed")]);
        assert_eq!(unfold(folded).iter().map(|it| &it.id).join(""), "acebd");
    }

    #[test]
    fn an_excuse_for_one_covers_the_others_only_by_id_and_where_the_cause_is_telling() {
        for (is_telling, is_waived_by_id, in_baseline, fails) in [
            (true, true, false, false),
            (true, false, true, false),
            (true, false, false, true),
            (false, true, true, true),
        ] {
            let mut all = ["a", "b", "c"].map(|action| finding(action, "x", is_telling));
            (all[1].waived, all[1].grouping.is_waived_by_id) = (Some("known".to_owned()), is_waived_by_id);
            all[1].in_baseline = in_baseline;
            assert_eq!(fold(all.to_vec(), Severity::Critical)[0].fails(Severity::Critical), fails);
        }
    }
}
