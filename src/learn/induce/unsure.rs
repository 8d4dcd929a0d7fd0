//! What no read confirms is inferred from the requests that change it. If one of those has refusals that nothing
//! explains, more is going on there than the model sees, and a guard that rests on it fits only the examples so far.

use super::evidence::Evidence;
use crate::learn::bind::plan::CallKind;
use crate::learn::rules::formula::{Term, Test};
use crate::learn::rules::model::Rule;
use crate::learn::rules::vocabulary::Nature;

/// Finds those guards again without it. They may then have such refusals themselves.
pub fn drop_unsure_guards(evidence: &Evidence, usable: &[bool], rules: &mut [Rule]) {
    let mut unsure = Vec::new();
    while let Some(variable) = next_unsure(evidence, rules, &unsure) {
        unsure.push(variable);
        for (action, rule) in rules.iter_mut().enumerate() {
            let sure = sure_for(evidence, rule, usable, &unsure);
            if rule.guard.iter().flat_map(Test::parts).filter_map(Term::variable).any(|it| usable[it] && !sure[it]) {
                evidence.guard(action, &sure, rule);
            }
        }
    }
}

fn next_unsure(evidence: &Evidence, rules: &[Rule], known: &[usize]) -> Option<usize> {
    let is_inferred = |variable: &usize| {
        let about = &evidence.encoding.vocabulary.variables[*variable];
        let is_unread = |kind: usize| evidence.plan.kinds[kind].reader.is_none();
        about.nature == Nature::History || about.nature == Nature::Status && about.index.is_some_and(is_unread)
    };
    // The response to a create confirms what it sets.
    let inexact =
        rules.iter().zip(&evidence.plan.actions).filter(|(rule, it)| rule.may_refuse && it.call_kind != CallKind::Make);
    inexact.flat_map(|(rule, _)| &rule.updates).map(|it| it.variable).find(|it| is_inferred(it) && !known.contains(it))
}

/// By variable. Where it is unsure which entities of a kind exist, only an action that names one can ask about them.
fn sure_for(evidence: &Evidence, rule: &Rule, usable: &[bool], unsure: &[usize]) -> Vec<bool> {
    let variables = &evidence.encoding.vocabulary.variables;
    let spoils = |own: usize, other: usize| match (variables[own].nature, variables[own].index) {
        (Nature::Status, Some(kind)) => {
            variables[other].index == Some(kind) && rule.head.params.iter().all(|param| param.sort != kind)
        }
        _ => own == other,
    };
    (0..usable.len()).map(|it| usable[it] && !unsure.iter().any(|own| spoils(*own, it))).collect()
}
