//! A toy model with an API that obeys it, to try the search on with no server.

use std::sync::{Arc, Mutex};

use rand::SeedableRng;

use super::settings::{Settings, Shard, StrategyKind};
use super::sources::mutators::built_in;
use super::sources::planner::memory::Planner;
use super::sources::step_source::{Plan, Scene, StepSource};
use super::sources::strategy_context::StrategyContext;
use crate::config::Config;
use crate::drivers::{Attempt, SharedTarget};
use crate::oracle::{Record, Run};
use crate::run::{ModelChoice, Setup};
use crate::stop::Stop;
use crate::trace::{Args, Event, Flight, MOST_TOGETHER, Outcome, Rng, Step, Together, Trace, tidy};

const SPEC: &str = "---- MODULE Toy ----
EXTENDS Integers
VARIABLE n
Init == n = 0
Up == n < 6 /\\ n' = n + 1
Clear == n > 0 /\\ n' = 0
Look == UNCHANGED n
Next == Up \\/ Clear \\/ Look
====";

const CONFIG: &str = "[model]
spec = 'Toy.tla'
engine = 'embedded'
[fuzz]
max_steps = 8
seed_traces = 2
reseed_every = 5
[actions]
Up.request = 'POST /up'
Clear.request = 'POST /clear'
Look = { request = 'GET /', expect = { n = 'body' } }";

pub struct Toy {
    pub setup: Setup,
    _folder: tempfile::TempDir,
}

/// Steps by their actions. `a+b` is a group, and `!` a restart.
pub fn trace(text: &str) -> Trace {
    let step = |name: &str| if name == "!" { Step::restart() } else { Step::new(name.into(), Args::default()) };
    let groups = text.split_whitespace().zip(1..).flat_map(|(names, group)| {
        let together = names.contains('+').then_some(Together { group, delay_us: 0 });
        names.split('+').map(move |name| Step { together, ..step(name) })
    });
    let mut trace = Trace::from_iter(groups);
    tidy(&mut trace, MOST_TOGETHER);
    trace
}

pub fn rng(seed: u64) -> Rng {
    Rng::seed_from_u64(seed)
}

impl Toy {
    pub fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("Toy.tla"), SPEC).unwrap();
        std::fs::write(folder.path().join("Toy.cfg"), "INIT Init NEXT Next").unwrap();
        let config = Config::parse(&folder.path().join("tlafuzz.toml"), CONFIG.to_owned()).unwrap();
        let setup = Setup::open(config, &ModelChoice::default(), SharedTarget::new(Stop::default())).unwrap();
        Self { setup, _folder: folder }
    }

    pub fn context(&self, strategy: StrategyKind) -> StrategyContext<'_> {
        let planner = || Arc::new(Mutex::new(Planner::new(Shard::default(), [])));
        StrategyContext {
            setup: &self.setup,
            settings: Settings { strategy, ..Settings::default() },
            stored: Arc::default(),
            mutators: built_in(false).into(),
            planner: (strategy == StrategyKind::Planned).then(planner),
        }
    }

    pub fn replay(&self, text: &str) -> Run {
        self.run(Plan::fixed(&trace(text), usize::MAX).steps, &mut rng(0))
    }

    /// Runs a source to its end, before the real judges.
    pub fn run(&self, mut source: Box<dyn StepSource + '_>, rng: &mut Rng) -> Run {
        fn scene(run: &Run) -> Scene<'_> {
            Scene { run, requests: 0, can_go_together: &|_| true }
        }
        let (mut run, mut n) = (Run::default(), 0);
        let mut judges = self.setup.start_judges(&mut run).unwrap();
        while let Some(group) = source.next(&scene(&run), rng).unwrap() {
            let (restarts, requests): (Vec<_>, Vec<_>) = group.into_iter().partition(Step::is_restart);
            for steps in [requests, restarts].into_iter().filter(|steps| !steps.is_empty()) {
                let sent = steps.into_iter().map(|step| self.answer(step, &mut n)).collect();
                self.setup.judge(&mut judges, &mut run, sent).unwrap();
            }
            assert!(run.failures.is_empty() && !run.is_over());
            source.observe(&scene(&run), true, rng).unwrap();
        }
        run
    }

    fn answer(&self, step: Step, n: &mut u32) -> Record {
        let (outcome, next) = match (step.action(), *n) {
            ("Up", 6) | ("Clear", 0) => (Outcome::Refused, *n),
            ("Up", _) => (Outcome::Ok, *n + 1),
            ("Clear", _) => (Outcome::Ok, 0),
            _ => (Outcome::Ok, *n),
        };
        *n = next;
        let request = Event { name: step.action.clone(), ..Event::default() };
        let event = if step.is_restart() { self.setup.model().unwrap().restart.clone() } else { request };
        let together = step.together.map(|it| Flight { group: it.group.into(), start: 0, end: 1 });
        let event = Event { outcome: Some(outcome), together, ..event };
        Record::new(step, Attempt { event, exchanges: Vec::new(), failure: None, is_final: false })
    }
}
