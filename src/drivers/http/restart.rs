//! Killing the started target, and starting it again on the same data.

use std::time::Duration;

use base::error::Result;

use super::handle::Handle;
use crate::trace::{Failure, Kind};

pub enum Return {
    Back,
    /// The trace cannot go on, and the target is not to blame.
    Hindered,
    Failed(Failure),
}

impl Handle {
    /// The crash, if the target is dead before it was killed.
    pub fn unnoticed_crash(&mut self) -> Option<Failure> {
        self.service.exit(Duration::ZERO).map(Failure::crash)
    }

    /// Kills the target if it still runs, and starts it again. Actors log in anew.
    pub fn come_back(&mut self) -> Result<Return> {
        // The side that closes first holds the port for a while, and that must not be the target.
        self.client.http.drop_connections();
        self.service.process().iter().for_each(|process| process.kill());
        let Err(failure) = self.shared.clone().waits.for_start.time(|| self.launch()) else { return Ok(Return::Back) };
        tracing::debug!("{failure}");
        let ending = self.service.exit(Duration::ZERO);
        // If it does not start on fresh data either, the port is to blame.
        if self.renew().is_err() {
            self.move_to_free_ports()?;
            return self.renew().map(|()| Return::Hindered);
        }
        if self.shared.stop.is_requested() {
            return Ok(Return::Hindered);
        }
        let how = ending.map_or_else(|| "it never became ready".to_owned(), |status| status.to_string());
        let message = format!("the target did not come back on its own data after a kill ({how})");
        Ok(Return::Failed(Failure::doubtful(Kind::Crash, "restart", message)))
    }
}
