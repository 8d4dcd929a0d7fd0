//! All that the reports of one campaign are made from.

use std::path::{Path, PathBuf};

use base::text::clip;

use crate::findings::{Account, Finding};
use crate::graph::{Edge, Graph, NodeId};
use crate::results::{Point, Results, Summary};
use crate::store::{Folder, RunSettings};

pub struct ReportData {
    /// Its findings are in `entries` too.
    pub summary: Summary,
    pub graph: Graph,
    pub timeline: Vec<Point>,
    /// The worst first.
    pub entries: Vec<Entry>,
    /// The campaign's config, or the file that the graph was loaded from.
    pub origin: PathBuf,
}

pub struct Entry {
    pub finding: Finding,
    /// `None` for a finding that lies in the graph's shape, or whose file is lost.
    pub account: Option<Account>,
    pub replay: Option<String>,
    /// The states of its route that the graph has. Shrinking may have gone through others.
    pub route: Vec<NodeId>,
}

impl ReportData {
    /// The results have to have been assessed.
    pub fn new(results: Results, folder: &Folder, run_settings: &RunSettings) -> Self {
        let mut data = Self::bare(results, &run_settings.config);
        for Entry { finding, account, replay, .. } in &mut data.entries {
            *account = finding.reproducer.as_ref().and_then(|reproducer| folder.account(reproducer).ok());
            *replay = run_settings.replay_command(&folder.path, finding);
        }
        data
    }

    /// One with no folder to take accounts from.
    pub fn bare(Results { graph, summary, timeline, .. }: Results, origin: &Path) -> Self {
        let summary = summary.folded();
        let entry = |finding: &Finding| Entry {
            account: None,
            replay: None,
            route: finding.route.iter().filter_map(|signature| graph.find(signature)).collect(),
            finding: finding.clone(),
        };
        let entries = Vec::from_iter(summary.findings.iter().map(entry));
        Self { summary, graph, timeline, entries, origin: origin.to_owned() }
    }

    /// An action's method and URL template.
    pub fn request(&self, action: &str) -> (&str, &str) {
        self.summary.actions.get(action).and_then(|counts| counts.request.split_once(' ')).unwrap_or_default()
    }

    /// What a picture calls a transition: its method and its step.
    pub fn caption(&self, edge: &Edge) -> String {
        let label = self.graph.label_at(edge.label);
        let (step, (method, _)) = (label.step().to_string(), self.request(&label.action));
        let is_told = step.starts_with(method) && !step.is_empty();
        clip(&if is_told { step } else { format!("{method} {step}") }, 60)
    }
}
