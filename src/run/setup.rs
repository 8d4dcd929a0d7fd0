//! All that is settled before the first step: the target, the steps, and what judges them.

use std::sync::Arc;

use tla::{EngineKind, state_text};

use super::Discovery;
use super::step_catalog::Catalog;
use super::suite::Suite;
use crate::config::Config;
use crate::drivers::{Described, SeenState, SharedTarget, Target};
use crate::model::Model;
use crate::oracle::{Oracle, StateSource};
use crate::secrets;
use crate::trace::{Fault, Kind, LONGEST_DELAY_US, MOST_TOGETHER, Step, StepKind, TraceFile, groups};

/// What stands for the engine's name where there is no model.
pub const NO_ENGINE: &str = "none";

/// What the command line says about the model, over the config.
#[derive(Clone, Debug, Default)]
pub struct ModelChoice {
    pub engine: Option<EngineKind>,
    pub tlc_url: Option<String>,
    /// States are to come from responses, even if the config has a model.
    pub is_unwanted: bool,
    /// Though there is no model, only the config's actions are steps.
    pub are_actions_alone: bool,
}

pub struct Setup {
    pub config: Arc<Config>,
    pub shared: Arc<SharedTarget>,
    pub choice: ModelChoice,
    pub target: Box<dyn Target>,
    /// The target's.
    pub endpoints: Vec<String>,
    pub catalog: Catalog,
    pub states: StateSource,
    /// The first gives the states.
    pub oracles: Vec<Box<dyn Oracle>>,
    pub suite: Option<Box<dyn Suite>>,
    pub discovery: Option<Box<dyn Discovery>>,
    /// Set where two versions are compared: the flags that name them.
    pub version_flags: Option<String>,
}

impl Setup {
    pub fn model(&self) -> Option<&Model> {
        match &self.states {
            StateSource::Model(model) => Some(model),
            StateSource::CoverageOnly(_) | StateSource::Signatures => None,
        }
    }

    /// The model, if the steps are its own choices, so that it can be asked about one before that is sent.
    pub fn bound_model(&self) -> Option<&Model> {
        self.model().filter(|_| self.config.nodes.is_none())
    }

    /// Takes over a stored trace's facts, and says why it no longer fits the config if it does not.
    pub fn adopt(&self, file: &TraceFile) -> Option<String> {
        self.target.adopt(&file.facts);
        if file.finding.as_ref().is_some_and(|it| it.kind == Kind::BehaviourChange) && !self.is_comparing() {
            return Some("it shows a change between two versions, and so needs --old and --new".to_owned());
        }
        self.objection(&file.steps)
    }

    pub fn is_comparing(&self) -> bool {
        self.version_flags.is_some()
    }

    pub fn objection(&self, trace: &[Step]) -> Option<String> {
        let is_late = |step: &Step| step.together.is_some_and(|it| it.delay_us > LONGEST_DELAY_US);
        let unfit = [
            (
                !self.can_judge_disturbances() && trace.iter().any(Step::disturbs),
                "restarts and groups need a model or a document".to_owned(),
            ),
            (
                !self.can_restart() && trace.iter().any(|step| step.kind() == StepKind::Inject(Fault::Restart)),
                "only a target that tlafuzz starts can be restarted".to_owned(),
            ),
            (
                trace.iter().any(|step| matches!(step.kind(), StepKind::Inject(it) if !self.target.can_inject(it))),
                "it has a fault that needs a [cluster], on Linux".to_owned(),
            ),
            (
                groups(trace).any(|group| group.len() > MOST_TOGETHER),
                format!("a group has more than {MOST_TOGETHER} steps, which is the limit"),
            ),
            (trace.iter().any(is_late), format!("a delay is over {LONGEST_DELAY_US} µs, which is the limit")),
        ];
        let unfit = unfit.into_iter().find_map(|(is_so, reason)| is_so.then_some(reason));
        unfit.or_else(|| trace.iter().find_map(|step| self.catalog.objection(step)))
    }

    pub fn can_restart(&self) -> bool {
        self.target.can_inject(Fault::Restart)
    }

    pub fn can_judge_disturbances(&self) -> bool {
        self.bound_model().is_some() || self.catalog.generator().is_some()
    }

    pub fn detects(&self, kind: Kind) -> bool {
        if self.is_comparing() {
            return kind == Kind::BehaviourChange;
        }
        self.config.detect.is_on(kind, self.model().is_some())
    }

    /// What a run cannot tell, or will not send.
    pub fn caveats(&self) -> Vec<String> {
        let mut caveats = match &self.states {
            StateSource::Signatures if self.config.nodes.is_some() => {
                vec![
                    "with no model, a finding is only a node that dies, hangs or answers the same inputs differently"
                        .into(),
                ]
            }
            StateSource::Signatures => Vec::new(),
            // Its replies say whether it judges.
            StateSource::CoverageOnly(_) if self.config.nodes.is_some() => Vec::new(),
            StateSource::Model(model) => {
                model.outline.unchecked.iter().map(|it| format!("{it} is not checked")).collect()
            }
            StateSource::CoverageOnly(url) => vec![format!(
                "the server at {url} gives only states and keys, so this run only measures coverage: responses are not checked against the model"
            )],
        };
        caveats.extend(self.target.caveats());
        caveats
    }

    /// The suite, if any of its laws is switched on.
    pub fn laws(&self) -> Option<&dyn Suite> {
        self.suite.as_deref().filter(|suite| suite.checks_laws() && !self.is_comparing())
    }

    pub fn engine_name(&self) -> &str {
        match &self.states {
            StateSource::Model(model) => &model.outline.engine,
            StateSource::CoverageOnly(_) => "remote",
            StateSource::Signatures => NO_ENGINE,
        }
    }

    pub fn describe(&self, place: &SeenState) -> String {
        match &place.state {
            Described::Model(state) => {
                state_text(self.model().map_or(&[], |model| &model.outline.variables), &state.values())
            }
            Described::Text(text) => text.clone(),
            Described::Inferred(components) => secrets::mask(&components.text()),
        }
    }
}
