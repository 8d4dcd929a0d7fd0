//! `report.html`: one page that needs no other file and makes no request.

mod chart;
mod findings;
mod graph_drawing;
mod layout;

mod templates;
#[cfg(test)]
mod tests;

use base::error::{Error, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use minijinja::value::Serde;
use minijinja::{Value, context};
use sha2::{Digest, Sha256};

use super::data::ReportData;
use super::laws::{law_lines, uncovered};
use crate::graph::Queries;
use chart::Chart;
use graph_drawing::Drawing;
use templates::Templates;

const STYLE: &str =
    concat!(include_str!("assets/page.css"), include_str!("assets/findings.css"), include_str!("assets/graph.css"));
const SCRIPT: &str =
    concat!(include_str!("assets/page.js"), include_str!("assets/viewport.js"), include_str!("assets/graph.js"));

/// For the sections. The frame around them has what is left of 5 MB.
const MOST_BYTES: usize = 4_000_000;

pub fn page(data: &ReportData, queries: &Queries) -> Result<String> {
    render(data, queries).map_err(|cause| Error::unusable(format!("cannot make the HTML report: {cause}")))
}

fn render(data: &ReportData, queries: &Queries) -> Result<String, minijinja::Error> {
    let (templates, summary) = (Templates::new()?, Value::from(Serde(&data.summary)));
    let charts = [
        Chart::new("States", &data.timeline, |point| point.states),
        Chart::new("Edges", &data.timeline, |point| point.transitions),
    ];
    let charts = Vec::from_iter(charts.into_iter().flatten());
    let coverage = templates.render(
        "coverage.html",
        context! { summary => summary.clone(), charts => Serde(charts), laws => Serde(law_lines(&data.summary.laws)), uncovered => Serde(uncovered(&data.summary.laws)), uncalled => Serde(Vec::from_iter(data.summary.uncalled())) },
    )?;
    let drawing = Drawing::new(data, queries);
    let graph = templates.render("graph.html", Serde(&drawing).into())?;
    let room = MOST_BYTES.saturating_sub(coverage.len() + graph.len());
    let findings = findings::section(&templates, data, &drawing, room)?;
    // A browser hashes the text after it has changed the line ends.
    let [style, script] = [STYLE, SCRIPT].map(|text| text.replace("\r\n", "\n"));
    let [style_hash, script_hash] = [&style, &script].map(|text| BASE64_STANDARD.encode(Sha256::digest(text)));
    let [findings, coverage, graph, style, script] =
        [findings, coverage, graph, style, script].map(Value::from_safe_string);
    templates.render(
        "page.html",
        context! {
            failing => data.summary.failing().count(),
            gaps => Serde(super::gaps::gaps(&data.summary)),
            version => env!("CARGO_PKG_VERSION"),
            summary, findings, coverage, graph, style, script, style_hash, script_hash,
        },
    )
}
