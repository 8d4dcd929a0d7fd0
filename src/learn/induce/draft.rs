//! A model of all that has been observed, with every variable whose changes have an explanation.

use std::collections::{BTreeMap, BTreeSet};

use super::encoding::Encoding;
use super::evidence::Evidence;
use super::unsure::drop_unsure_guards;
use crate::learn::bind::plan::{Plan, why_unseen};
use crate::learn::facts::{Example, Facts, Trouble};
use crate::learn::rules::model::{Model, Part, Rule};
use crate::learn::rules::vocabulary::{GONE, Nature};

pub struct Draft {
    pub encoding: Encoding,
    /// It has a rule for each action of the plan.
    pub model: Model,
    /// By variable: whether rules may depend on it.
    pub usable: Vec<bool>,
    /// The actions that the model cannot take, with the reason.
    pub unfit: BTreeMap<usize, String>,
}

/// The status of this kind changes in ways that no action explains.
struct Restless(usize);

impl Draft {
    pub fn new(plan: &Plan, facts: &mut Facts) -> Self {
        let mut demoted = BTreeSet::new();
        loop {
            let encoding = Encoding::new(plan, facts, &demoted);
            match induce(&Evidence::new(plan, facts, &encoding)) {
                Ok(draft) => return Self { encoding, ..draft },
                Err(Restless(kind)) => demoted.insert(kind),
            };
        }
    }
}

fn induce(evidence: &Evidence) -> Result<Draft, Restless> {
    let vocabulary = &evidence.encoding.vocabulary;
    let rules = evidence.plan.actions.iter().map(|action| Rule { head: action.head.clone(), ..Rule::default() });
    let model = Model { vocabulary: vocabulary.clone(), rules: rules.collect(), ..Model::default() };
    let mut draft = Draft {
        encoding: Encoding::default(),
        model,
        usable: vec![true; vocabulary.variables.len()],
        unfit: unfit(evidence),
    };
    let definitions =
        (0..draft.usable.len()).filter_map(|it| Some((it, evidence.definition(it, &draft.usable)?))).collect();
    draft.model.definitions = definitions;
    draft.model.definitions.iter().for_each(|(variable, _)| draft.usable[*variable] = false);
    draft.find_effects(evidence)?;
    let Draft { model, usable, unfit, .. } = &mut draft;
    let unexplained = vocabulary.variables.iter().zip(&*usable).filter(|(_, is_usable)| !**is_usable);
    tracing::debug!("left out: {:?}", Vec::from_iter(unexplained.map(|(variable, _)| &variable.name)));
    model.definitions.retain(|(_, term)| term.parts().iter().filter_map(|it| it.variable()).all(|it| usable[it]));
    for (action, rule) in model.rules.iter_mut().enumerate() {
        evidence.guard(action, usable, rule);
        if unfit.contains_key(&action) {
            rule.updates.clear();
        } else {
            let known = (0..usable.len()).filter(|it| usable[*it]).chain(model.definitions.iter().map(|(it, _)| *it));
            rule.shows = evidence.shown(action, known).into_iter().chain(evidence.listing(action, usable)).collect();
        }
    }
    drop_unsure_guards(evidence, usable, &mut model.rules);
    let actions = &evidence.plan.actions;
    for (action, own) in actions.iter().enumerate().filter(|(_, it)| it.variant.is_some()) {
        if let Some(plain) = actions
            .iter()
            .position(|it| (it.operation, it.call_kind) == (own.operation, own.call_kind) && it.variant.is_none())
        {
            evidence.share_guard(action, &model.rules[plain].clone(), &mut model.rules[action]);
        }
    }
    Ok(draft)
}

fn unfit(evidence: &Evidence) -> BTreeMap<usize, String> {
    let reason = |action: usize| {
        let troubles = || evidence.facts.troubles.iter().filter(|(own, _)| *own == action).map(|(_, trouble)| *trouble);
        let is_unseen = evidence.successes(action).next().is_none();
        let mut told = troubles().filter_map(|trouble| match trouble {
            Trouble::Aliased => Some("it may give an entity that is there, and make none".to_owned()),
            // What it should have deleted cannot be seen.
            Trouble::Broke(law)
                if is_unseen || matches!(law, "deleted" | "orphans") && !evidence.plan.actions[action].head.is_read =>
            {
                Some(format!("it violates the law `{law}`"))
            }
            Trouble::Failed if is_unseen => Some("it only failed, or was refused".to_owned()),
            Trouble::Broke(_) | Trouble::Failed => None,
        });
        let is_fair = |(Example { before, call, .. }, _): &(Example, usize)| {
            let (state, params) = (&evidence.encoding.states[*before], &evidence.plan.actions[action].head.params);
            let mut named = params.iter().zip(call.names).filter(|(param, _)| param.part == Part::Named);
            named.all(|(it, member)| evidence.encoding.vocabulary.status(state, it.sort, member) > Some(GONE))
        };
        let examples = &evidence.examples[action];
        let was_tried = || examples.iter().all(|(it, _)| it.success.is_none()) && examples.iter().any(is_fair);
        told.next_back().or_else(|| is_unseen.then(|| why_unseen(was_tried()).to_owned()))
    };
    (0..evidence.plan.actions.len()).filter_map(|action| Some((action, reason(action)?))).collect()
}

impl Draft {
    /// A variable that some action changes in no known way is given up, and what was explained by it is tried again.
    fn find_effects(&mut self, evidence: &Evidence) -> Result<(), Restless> {
        let variables = &evidence.encoding.vocabulary.variables;
        // Statuses go last, so that what explains them stays.
        let mut open = Vec::from_iter((0..variables.len()).filter(|it| self.usable[*it]));
        while let Some(variable) = open.pop() {
            for action in 0..self.model.rules.len() {
                self.model.rules[action].updates.retain(|update| update.variable != variable);
                match evidence.update(action, variable, &self.usable) {
                    Ok(update) => self.model.rules[action].updates.extend(update),
                    Err(_) if variables[variable].nature != Nature::Status => {
                        self.usable[variable] = false;
                        break;
                    }
                    Err(_)
                        if let Some(kind) =
                            variables[variable].index.filter(|_| moves_others(evidence, action, variable)) =>
                    {
                        return Err(Restless(kind));
                    }
                    Err(_) => {
                        _ = self.unfit.insert(
                            action,
                            "the entities that it deletes follow no rule that the model can state".to_owned(),
                        )
                    }
                }
            }
            if !self.usable[variable] {
                self.model.rules.iter_mut().for_each(|rule| rule.updates.retain(|update| update.variable != variable));

                let dependent = BTreeSet::from_iter(
                    self.model.updates().filter(|it| it.inputs().any(|it| it == variable)).map(|it| it.variable),
                );
                open.retain(|other| !dependent.contains(other));
                open.extend(dependent);
            }
        }
        self.model.rules.iter_mut().for_each(|rule| rule.updates.sort_by_key(|update| update.variable));
        Ok(())
    }
}

/// Whether an action has taken an entity that exists from one status to another.
fn moves_others(evidence: &Evidence, action: usize, status: usize) -> bool {
    evidence.successes(action).any(|(case, after, _)| {
        case.state.0[status].iter().zip(after.0[status]).any(|(old, new)| *old != new && *old > GONE && new > GONE)
    })
}
