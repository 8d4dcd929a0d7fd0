//! Where a reset is a restart: the next instance starts while a trace runs on this one.

use std::thread::JoinHandle;
use std::time::Duration;

use base::error::Result;

use super::handle::Handle;

#[derive(Default)]
pub enum Spare {
    /// With the name of the worker's log. A run of one trace needs no spare.
    Unstarted(String),
    Starting(Starting),
    #[default]
    GivenUp,
}

/// It waits for its thread when it is dropped, so that the instance ends with the run.
pub struct Starting(Option<JoinHandle<Result<Box<Handle>>>>);

impl Starting {
    fn of(start: impl FnOnce() -> Result<Box<Handle>> + Send + 'static) -> Self {
        Self(std::thread::Builder::new().name("spare".into()).spawn(start).ok())
    }

    fn ready(&mut self) -> Option<Box<Handle>> {
        let started = self.0.take()?.join().ok()?;
        let mut other =
            started.inspect_err(|error| tracing::debug!("no second instance runs beside the first: {error}")).ok()?;
        other.service.exit(Duration::ZERO).is_none().then_some(other)
    }
}

impl Drop for Starting {
    fn drop(&mut self) {
        self.ready();
    }
}

impl Handle {
    /// Replaces the instance with a fresh one.
    pub(super) fn next_instance(&mut self) -> Result<()> {
        match std::mem::take(&mut self.spare) {
            Spare::Unstarted(name) if self.config.target.has_spare() => {
                self.renew()?;
                let (config, shared) = (self.config.clone(), self.shared.clone());
                self.spare =
                    Spare::Starting(Starting::of(move || Self::open(config, shared, name + "-spare").map(Box::new)));
            }
            Spare::Starting(mut start) => {
                // A service with a port or a lock of its own runs one at a time.
                let Some(mut other) = start.ready() else { return self.renew() };
                self.change_places(&mut other);
                self.spare = Spare::Starting(Starting::of(move || other.renew().map(|()| other)));
            }
            Spare::Unstarted(_) | Spare::GivenUp => self.renew()?,
        }
        Ok(())
    }

    fn change_places(&mut self, other: &mut Self) {
        std::mem::swap(&mut self.service, &mut other.service);
        std::mem::swap(&mut self.fixed, &mut other.fixed);
        std::mem::swap(&mut self.client.base, &mut other.client.base);
        std::mem::swap(&mut self.client.http, &mut other.client.http);
        self.client.sessions.clear();
        self.rewind.instance += 1;
        self.traces_on_instance = 0;
    }
}
