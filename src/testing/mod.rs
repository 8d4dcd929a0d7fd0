//! Targets in memory, for tests that need no socket.

use crate::findings::{Case, Policy};
use crate::results::Summary;
use crate::run::Setup;
use crate::search::{Campaign, Limits, Notice, ResumeState, Settings};

pub mod notes;
pub mod toy;

/// Runs a whole campaign of so many requests, and gives its summary and its findings.
pub fn campaign(setup: &Setup, requests: u64, settings: Settings) -> (Summary, Vec<Case>) {
    let settings = Settings { limits: Limits { requests: Some(requests), ..Limits::default() }, ..settings };
    let campaign = Campaign::new(setup, settings, Policy::of(&setup.config), ResumeState::default());
    let (sender, notices) = crossbeam_channel::unbounded();
    campaign.run(sender).unwrap();
    let cases = notices.into_iter().filter_map(|it| if let Notice::Found(case) = it { Some(*case) } else { None });
    (campaign.summary(), cases.collect())
}
