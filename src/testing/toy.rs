//! A counter with a driver of its own and no HTTP, and a model that it obeys.

use std::path::Path;
use std::sync::Arc;

use base::error::Result;
use base::stop::Stop;
use rand::SeedableRng;

use crate::api::Inventory;
use crate::config::Config;
use crate::drivers::{Driver, Group, Patience, Performed, Record, SharedTarget, Start, Target};
use crate::oracle::{Basis, Run, StateSource, oracles};
use crate::run::{Catalog, ModelChoice, Runner, Scene, Setup, StepSource};
use crate::trace::{Args, Failure, Fault, Flight, Kind, MOST_TOGETHER, Outcome, Rng, Step, Together, Trace, tidy};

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
    let step =
        |name: &str| if name == "!" { Step::inject(Fault::Restart) } else { Step::new(name.into(), Args::default()) };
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

/// `Up` to 6, `Clear` and `Look`.
#[derive(Clone, Copy, Default)]
struct Counter {
    n: u32,
    sent: u64,
    /// `Clear` fails at this count.
    bug: Option<u32>,
    /// It offers only the steps that would succeed.
    is_strict: bool,
}

impl Target for Counter {
    fn open(&self, _: usize) -> Result<Box<dyn Driver>> {
        Ok(Box::new(*self))
    }

    fn can_inject(&self, _: Fault) -> bool {
        true
    }
}

impl Counter {
    fn after(&self, step: &Step) -> Option<u32> {
        match (step.action(), self.n) {
            ("Up", 6) | ("Clear", 0) => None,
            ("Up", n) => Some(n + 1),
            ("Clear", _) => Some(0),
            (_, n) => Some(n),
        }
    }

    fn take(&mut self, step: &Step) -> Record {
        self.sent += 1;
        if step.action() == "Clear" && self.bug == Some(self.n) {
            let failure = Some(Failure::new(Kind::ErrorResponse, "overflow", "it overflowed"));
            return Record { failure, ..Record::new(step.clone(), Outcome::Unknown) };
        }
        let mut record = Record::new(step.clone(), self.after(step).map_or(Outcome::Refused, |_| Outcome::Ok));
        self.n = self.after(step).unwrap_or(self.n);
        record.answer.is_read = step.action() == "Look";
        record.event.together = step.together.map(|it| Flight { group: it.group.into(), start: 0, end: 1 });
        record
    }
}

impl Driver for Counter {
    fn reset(&mut self, _: Patience) -> Result<Start> {
        self.n = 0;
        Ok(Start::default())
    }

    fn perform(&mut self, group: Group, _: &mut Inventory) -> Result<Vec<Performed>> {
        let mut steps = group.steps.to_vec();
        steps.sort_by_key(Step::is_fault);
        Ok(steps.iter().map(|step| Performed::Done(Box::new(self.take(step)))).collect())
    }

    fn sent(&self) -> u64 {
        self.sent
    }

    fn enabled(&self) -> Option<Vec<Step>> {
        self.is_strict.then(|| trace("Up Clear Look").into_iter().filter(|step| self.after(step).is_some()).collect())
    }

    fn can_go_together(&self, _: &[Step]) -> bool {
        true
    }
}

impl Toy {
    pub fn new() -> Self {
        Self::with_model(None)
    }

    pub fn with_model(bug: Option<u32>) -> Self {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("Toy.tla"), SPEC).unwrap();
        std::fs::write(folder.path().join("Toy.cfg"), "INIT Init NEXT Next").unwrap();
        let config = Config::parse(&folder.path().join("tlafuzz.toml"), CONFIG.to_owned()).unwrap();
        let setup = Setup::open(config, &ModelChoice::default(), SharedTarget::new(Stop::default())).unwrap();
        let target = Box::new(Counter { bug, ..Counter::default() });
        Self { setup: Setup { target, endpoints: Vec::new(), ..setup }, _folder: folder }
    }

    pub fn replay(&self, text: &str) -> Run {
        Runner::open(&self.setup, 0).unwrap().replay(&trace(text), 0).unwrap()
    }

    /// Runs a source to its end, before the real judges.
    pub fn run(&self, mut source: Box<dyn StepSource + '_>, rng: &mut Rng) -> Run {
        let mut runner = Runner::open(&self.setup, 0).unwrap();
        let mut run = runner.begin().unwrap();
        while let Some(group) = source.next(&Scene { run: &run, requests: 0, driver: &*runner.driver }, rng).unwrap() {
            assert!(runner.group(&mut run, &group, 0).unwrap() && run.failures.is_empty() && !run.is_over());
            source.observe(&Scene { run: &run, requests: 0, driver: &*runner.driver }, true, rng).unwrap();
        }
        run
    }
}

/// With no model, and a config that says nothing.
pub fn bare_counter(bug: u32) -> Setup {
    let (config, states) =
        (Arc::new(Config::parse(Path::new("tlafuzz.toml"), String::new()).unwrap()), StateSource::Signatures);
    Setup {
        target: Box::new(Counter { bug: Some(bug), is_strict: true, ..Counter::default() }),
        catalog: Catalog::new(&config, trace("Up Clear Look"), None),
        oracles: oracles(&Basis { config: &config, states: &states, api: None }),
        shared: Arc::new(SharedTarget::new(Stop::default())),
        choice: ModelChoice::default(),
        endpoints: Vec::new(),
        suite: None,
        discovery: None,
        version_flags: None,
        config,
        states,
    }
}
