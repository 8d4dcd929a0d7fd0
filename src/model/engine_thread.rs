//! An engine on a thread of its own, which is opened again if it dies.

use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use base::error::{Error, Exit, Result};
use base::stopwatch::Stopwatch;
use crossbeam_channel::{Receiver, Sender, bounded};
use tla::{Call, Engine, ModelSource, Outline, Value};
use url::Url;

use super::client::Client;

/// Recursive operators go deep.
const STACK_BYTES: usize = 256 << 20;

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

type Job = Box<dyn FnOnce(&mut Box<dyn Engine>, &Origin) + Send>;

pub struct EngineHandle {
    jobs: Option<Sender<Job>>,
    thread: Option<JoinHandle<()>>,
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

impl EngineHandle {
    pub fn open(origin: Origin) -> Result<Self> {
        let (jobs, queue) = bounded::<Job>(64);
        let (opened, outline) = bounded(1);
        let work = move || match origin.open() {
            Ok(mut engine) => {
                let _ = opened.send(Ok(engine.outline().clone()));
                let mut misses = 0_u32;
                loop {
                    // Only a burst of questions is worth staying awake for.
                    let early = misses.is_multiple_of(16).then(|| soon(&queue, Duration::from_micros(100))).flatten();
                    misses = if early.is_some() { 0 } else { misses.wrapping_add(1) };
                    let Some(job) = early.or_else(|| queue.recv().ok()) else { break };
                    job(&mut engine, &origin);
                }
            }
            Err(error) => drop(opened.send(Err(error))),
        };
        let thread = std::thread::Builder::new().name("engine".into()).stack_size(STACK_BYTES).spawn(work);
        let thread = thread.map_err(|cause| Error::unusable(format!("cannot start the model's engine: {cause}")))?;
        Ok(Self {
            outline: Arc::new(Promise(outline, Arc::default()).wait()?),
            waits: Arc::default(),
            jobs: Some(jobs),
            thread: Some(thread),
        })
    }

    /// The value of an operator that no state changes. `None` if the spec has no initial state.
    pub fn constant(&self, name: &str) -> Result<Option<Value>> {
        let asked = [Call::plain(name)];
        let value = self.ask(move |engine| {
            let states: Vec<_> = engine.initial()?.into_iter().take(1).collect();
            Ok(engine.evaluate(&states, &asked)?.into_iter().flatten().next())
        });
        value.wait()
    }

    /// Engines keep nothing between questions, so a question can be put again to a new one.
    pub fn ask<T: Send + 'static>(
        &self,
        question: impl Fn(&mut dyn Engine) -> Result<T> + Send + 'static,
    ) -> Promise<T> {
        let (answer, promise) = bounded(1);
        let job: Job = Box::new(move |engine, origin| {
            let result = question(engine.as_mut()).or_else(|error| {
                if error.exit() != Exit::Untested || error.is_abandoned() {
                    return Err(error);
                }
                tracing::warn!("starting the model's engine again: {error}");
                let fresh = origin.open()?;
                if fresh.outline().variables != engine.outline().variables {
                    return Err(Error::unusable("the spec changed while its engine was being started again"));
                }
                *engine = fresh;
                question(engine.as_mut())
            });
            // Nobody may be waiting any more.
            let _ = answer.send(result);
        });
        // If the thread is gone, the promise says so.
        let _ = self.jobs.as_ref().map(|jobs| jobs.send(job));
        Promise(promise, self.waits.clone())
    }
}

impl Drop for EngineHandle {
    fn drop(&mut self) {
        self.jobs = None;
        let _ = self.thread.take().map(JoinHandle::join);
    }
}
