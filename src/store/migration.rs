//! Makes a stored summary ready to work on: with today's keys, and each finding by itself.

use crate::api::role_of;
use crate::drivers::http::class_of_refusal;
use crate::findings::unfold;
use crate::results::Summary;
use crate::trace::ActionRole;

impl Summary {
    /// Before minor version 5, what an action is for shows only in its request, and what stood in the way of the laws only in
    /// words. Minor version 0 has the status of an obstacle, and the unused waivers, only in its messages.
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
        if self.minor_version < 5 {
            for counts in self.actions.values_mut() {
                counts.obstacle_class = counts.obstacle_status.map(class_of_refusal);
                counts.role =
                    counts.request.split_once(' ').map_or(ActionRole::Write, |(method, path)| role_of(method, path));
            }
            for line in self.laws.0.values_mut() {
                let is_unreached =
                    |reason: &String| ["no total seen", "never hidden", "not reached"].contains(&&**reason);
                line.is_testable = !line.tested.is_empty() || line.untested.values().any(is_unreached);
            }
            self.no_law_tested = self.warnings.iter().any(|warning| warning.starts_with("no law was tested"));
        }
        Self { minor_version: Self::MINOR_VERSION, findings: unfold(self.findings), ..self }
    }
}
