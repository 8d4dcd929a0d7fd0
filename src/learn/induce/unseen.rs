//! What an action is meant to do, and no read has shown it doing.

use super::draft::Draft;
use crate::learn::bind::plan::{CallKind, Plan};
use crate::learn::facts::{Facts, Source};
use crate::learn::names::{quoted_field, spoken, with_article};
use crate::learn::rules::model::Rule;

impl Draft {
    /// Takes such claims out of a rule's words.
    pub fn own_up(&self, (plan, facts): (&Plan, &Facts), action: usize, rule: &mut Rule) {
        let own = &plan.actions[action];
        let Some(kind) = own.kind() else { return };
        if plan.kinds[kind].reader.is_none() && !rule.updates.is_empty() && own.call_kind != CallKind::Make {
            let noun = with_article(&spoken(&plan.sorts[kind].noun));
            rule.remarks.push(format!("No request reads {noun}, so the effect is inferred from other responses."));
        }
        if let Some(variant) = own.variant.as_ref().filter(|it| it.kind.is_none() && !it.value.is_null())
            && own.call_kind == CallKind::Update
            && !has_set(plan, facts, own.operation, &Source::Field(kind, variant.field.clone()))
        {
            rule.head.phrase.clone_from(&own.plain_phrase);
            rule.remarks.push(format!("No read showed that it changes {}.", quoted_field(&variant.field)));
        }
    }
}

/// Whether some success of an operation has changed a field.
fn has_set(plan: &Plan, facts: &Facts, operation: usize, field: &Source) -> bool {
    facts.examples.keys().any(|example| {
        let action = &plan.actions[example.call.action];
        let after = example.success.and_then(|it| it.after).filter(|_| action.operation == operation);
        after.zip(action.subject(&example.call.names)).is_some_and(|(after, (_, member))| {
            let [old, new] = [example.before, after].map(|it| facts.get(&facts.snapshots[it], field, member));
            old != new
        })
    })
}
