//! Targets in memory, for tests that need no socket.

use crate::config::Config;
use crate::drivers::SharedTarget;
use crate::drivers::http::{Outgoing, Reply};
use crate::findings::{Case, Policy};
use crate::results::Summary;
use crate::run::{ModelChoice, Setup};
use crate::search::{Campaign, Limits, Notice, ResumeState, Settings};
use crate::trace::Json;
use base::stop::Stop;
use std::sync::Arc;

pub mod books;
pub mod notes;
pub mod toy;

const CONFIG: &str = "target.base_url = 'http://notes.invalid'
target.openapi = 'openapi.json'
target.ready = 'GET /health'
detect.max_write_delay_ms = 0
actors.ann.headers.Authorization = 'ann'
actors.bob.headers.Authorization = 'bob'
";

/// A setup whose requests go to a function, through the real HTTP driver.
fn stand_in<F: Future<Output = Reply> + Send + 'static>(
    document: &Json,
    has_reset: bool,
    serve: impl Fn(Outgoing) -> F + Send + Sync + 'static,
) -> Setup {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("openapi.json"), document.to_string()).unwrap();
    let text = CONFIG.to_owned() + if has_reset { "target.reset = { request = 'POST /reset' }" } else { "" };
    let config = Config::parse(&folder.path().join("tlafuzz.toml"), text).unwrap();
    let mut shared = SharedTarget::new(Stop::default());
    shared.stand_in = Some(Arc::new(move |request| Box::pin(serve(request))));
    Setup::open(config, &ModelChoice::default(), shared).unwrap()
}

/// Runs a whole campaign of so many requests, and gives its summary and its findings.
pub fn campaign(setup: &Setup, requests: u64, settings: Settings) -> (Summary, Vec<Case>) {
    let settings = Settings { limits: Limits { requests: Some(requests), ..settings.limits.clone() }, ..settings };
    let campaign = Campaign::new(setup, settings, Policy::of(&setup.config), ResumeState::default());
    let (sender, notices) = crossbeam_channel::unbounded();
    campaign.run(sender).unwrap();
    let cases = notices.into_iter().filter_map(|it| if let Notice::Found(case) = it { Some(*case) } else { None });
    (campaign.summary(), cases.collect())
}
