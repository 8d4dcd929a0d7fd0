//! Killing the started target, and starting it again on the same data.

use std::time::Duration;

use super::handle::Target;
use crate::error::Result;
use crate::trace::{Fault, Kind};

pub enum Return {
    Back,
    /// The trace cannot go on, and the target is not to blame.
    Hindered,
    Failed(Fault),
}

impl Target {
    /// The crash, if the target is dead before it was killed.
    pub fn unnoticed_crash(&mut self) -> Option<Fault> {
        self.exit(Duration::ZERO).map(Fault::crash)
    }

    /// Kills the target if it still runs, and starts it again. Actors log in anew.
    pub fn come_back(&mut self) -> Result<Return> {
        // The side that closes first holds the port for a while, and that must not be the target.
        self.http.drop_connections()?;
        let Err(failure) = self.launch() else { return Ok(Return::Back) };
        let is_port_taken = self.log.tail().to_lowercase().contains("address already in use");
        let outcome = match self.exit(Duration::ZERO) {
            _ if is_port_taken || self.shared.stop.is_requested() => Return::Hindered,
            ending => {
                let how = ending.map_or_else(|| "it never became ready".to_owned(), |status| status.to_string());
                tracing::debug!("{failure}");
                let message = format!("the target did not come back on its own data after a kill ({how})");
                Return::Failed(Fault::doubtful(Kind::Crash, "restart", message))
            }
        };
        if is_port_taken {
            self.move_to_free_ports()?;
        }
        self.renew()?;
        Ok(outcome)
    }
}
