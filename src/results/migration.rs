//! Makes a stored summary ready to work on: with today's keys, and each finding by itself.

use super::summary::Summary;
use crate::findings::unfold;

impl Summary {
    /// Minor version 0 has the status of an obstacle, and the unused waivers, only in its messages.
    pub fn migrated(mut self) -> Self {
        if self.minor_version == 0 {
            for counts in self.actions.values_mut() {
                let status = |obstacle: &String| obstacle.split_once(" gave ")?.1.get(..3)?.parse().ok();
                counts.obstacle_status = counts.obstacle.as_ref().and_then(status);
            }
            let reason = |warning: &String| {
                Some(warning.strip_prefix("no finding needed the waiver \"")?.strip_suffix('"')?.to_owned())
            };
            self.unused_waivers = self.warnings.iter().filter_map(reason).collect();
        }
        Self { minor_version: Self::MINOR_VERSION, findings: unfold(self.findings), ..self }
    }
}
