//! An engine that is opened again if it dies, and can work on a question while its caller does something else.

use std::sync::{Arc, Mutex, OnceLock};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use base::error::{Error, Exit, Result};
use base::stopwatch::Stopwatch;
use base::threads::lock;
use crossbeam_channel::{Receiver, Sender, bounded};
use tla::{Call, Engine, ModelSource, Outline, Value};
use url::Url;

use super::client::Client;

/// Where an engine comes from.
#[derive(Clone, Debug)]
pub enum Origin {
    Local(ModelSource),
    Server(Url),
}

impl Origin {
    pub fn open(&self) -> Result<Box<dyn Engine>> {
        match self {
            Self::Local(source) => tla::open(source),
            Self::Server(url) => Ok(Box::new(Client::new(url)?.into_engine()?)),
        }
    }
}

struct Reopening {
    engine: Mutex<Box<dyn Engine>>,
    origin: Origin,
}

impl Reopening {
    /// Engines keep nothing between questions, so a question can be put again to a new one.
    fn ask<T>(&self, question: impl Fn(&mut dyn Engine) -> Result<T>) -> Result<T> {
        let mut engine = lock(&self.engine);
        question(engine.as_mut()).or_else(|error| {
            if error.exit() != Exit::Untested || error.is_abandoned() {
                return Err(error);
            }
            tracing::warn!("starting the model's engine again: {error}");
            let fresh = self.origin.open()?;
            if fresh.outline().variables != engine.outline().variables {
                return Err(Error::unusable("the spec changed while its engine was being started again"));
            }
            *engine = fresh;
            question(engine.as_mut())
        })
    }
}

type Job = Box<dyn FnOnce(&Reopening) + Send>;

pub struct EngineHandle {
    engine: Arc<Reopening>,
    /// The thread that answers `ask_ahead`, once there is one.
    helper: OnceLock<Option<(Sender<Job>, JoinHandle<()>)>>,
    pub outline: Arc<Outline>,
    /// How long its answers have been waited for.
    pub waits: Arc<Stopwatch>,
}

/// An answer that the engine is working on.
pub struct Promise<T>(Receiver<Result<T>>, Arc<Stopwatch>);

impl<T> Promise<T> {
    pub fn wait(self) -> Result<T> {
        // Longer than the engine takes to wake, so that the next question finds it awake.
        let answer = self.1.time(|| soon(&self.0, Duration::from_millis(1)).map_or_else(|| self.0.recv(), Ok));
        answer.unwrap_or_else(|_| Err(Error::unusable("the model's engine has stopped")))
    }
}

/// Waits a moment without sleeping. To be woken on another core can take longer than a step of the model does.
fn soon<T>(channel: &Receiver<T>, moment: Duration) -> Option<T> {
    let start = Instant::now();
    while channel.is_empty() && start.elapsed() < moment {
        std::thread::yield_now();
    }
    channel.try_recv().ok()
}

fn work_off(queue: &Receiver<Job>, engine: &Reopening) {
    let mut misses = 0_u32;
    loop {
        // Only a burst of questions is worth staying awake for.
        let early = misses.is_multiple_of(16).then(|| soon(queue, Duration::from_micros(100))).flatten();
        misses = if early.is_some() { 0 } else { misses.wrapping_add(1) };
        let Some(job) = early.or_else(|| queue.recv().ok()) else { break };
        job(engine);
    }
}

impl EngineHandle {
    pub fn open(origin: Origin) -> Result<Self> {
        let engine = origin.open()?;
        let outline = Arc::new(engine.outline().clone());
        let engine = Arc::new(Reopening { engine: Mutex::new(engine), origin });
        Ok(Self { engine, helper: OnceLock::new(), outline, waits: Arc::default() })
    }

    /// The value of an operator that no state changes. `None` if the spec has no initial state.
    /// For work of many short questions: it is abandoned as one long question would be, once the run is to end.
    pub fn give_way(&self, started: Instant) -> Result<()> {
        match &self.engine.origin {
            Origin::Local(source) if source.stop.is_due() && started.elapsed() > tla::GRACE => Err(tla::abandoned()),
            _ => Ok(()),
        }
    }

    pub fn constant(&self, name: &str) -> Result<Option<Value>> {
        self.ask(|engine| {
            let states: Vec<_> = engine.initial()?.into_iter().take(1).collect();
            Ok(engine.evaluate(&states, &[Call::plain(name)])?.into_iter().flatten().next())
        })
    }

    pub fn ask<T>(&self, question: impl Fn(&mut dyn Engine) -> Result<T>) -> Result<T> {
        self.waits.time(|| self.engine.ask(question))
    }

    /// Has another thread put the question.
    pub fn ask_ahead<T: Send + 'static>(
        &self,
        question: impl Fn(&mut dyn Engine) -> Result<T> + Send + 'static,
    ) -> Promise<T> {
        let helper = self.helper.get_or_init(|| {
            let ((jobs, queue), engine) = (bounded(64), self.engine.clone());
            let thread = std::thread::Builder::new().name("engine".into()).spawn(move || work_off(&queue, &engine));
            Some((jobs, thread.ok()?))
        });
        let (answer, promise) = bounded(1);
        // Nobody may be waiting any more.
        let job: Job = Box::new(move |engine| drop(answer.send(engine.ask(question))));
        match helper {
            // If the thread is gone, the promise says so.
            Some((jobs, _)) => drop(jobs.send(job)),
            None => job(&self.engine),
        }
        Promise(promise, self.waits.clone())
    }
}

impl Drop for EngineHandle {
    fn drop(&mut self) {
        if let Some((jobs, thread)) = self.helper.take().flatten() {
            drop(jobs);
            let _ = thread.join();
        }
    }
}
