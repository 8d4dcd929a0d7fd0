//! The coverage that a user asks of a run.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, clap::Args)]
#[serde(default)]
pub struct Minimums {
    /// Exit 3 if fewer states are reached
    #[arg(long, value_name = "N", default_value_t = 0, hide_default_value = true)]
    pub min_states: u64,
    /// Exit 3 if a smaller share of the endpoints succeeds
    #[arg(long, value_name = "PERCENT", value_parser = percentage, default_value = "0", hide_default_value = true)]
    pub min_endpoints: f64,
    /// Exit 3 if a smaller share of the laws that apply to the API is tested
    #[arg(long, value_name = "PERCENT", value_parser = percentage, default_value = "0", hide_default_value = true)]
    pub min_laws: f64,
}

impl Minimums {
    /// With the earlier ones where these ask for nothing.
    pub fn or(self, earlier: Self) -> Self {
        Self {
            min_states: if self.min_states == 0 { earlier.min_states } else { self.min_states },
            min_endpoints: if self.min_endpoints == 0.0 { earlier.min_endpoints } else { self.min_endpoints },
            min_laws: if self.min_laws == 0.0 { earlier.min_laws } else { self.min_laws },
        }
    }
}

fn percentage(text: &str) -> Result<f64, &'static str> {
    let number = text.trim_end_matches('%').parse().ok();
    number.filter(|it| (0.0..=100.0).contains(it)).ok_or("expected a percentage from 0 to 100, such as 90")
}
