//! The findings, each told as fully as the page has room for.

use minijinja::value::Serde;
use minijinja::{Error, Value, context};
use serde::Serialize;

use super::graph_drawing::Drawing;
use super::templates::Templates;
use crate::findings::{Account, AccountStep};
use crate::report::data::{Entry, ReportData};
use crate::report::sequence_diagram;
use crate::report::timeline::timeline;
use crate::trace::Transcript;

const MOST_LISTED: usize = 500;
/// What is kept back for each finding that is still to come.
const RESERVED_BYTES: usize = 4_000;

#[derive(Clone, Copy, Serialize)]
struct Detail {
    /// The bytes that must be free for it to be tried at all.
    least_room: usize,
    /// Counted from the last.
    steps: usize,
    /// Of each text that may be long.
    characters: usize,
}

const DETAILS: [Detail; 2] = [
    Detail { least_room: 400_000, steps: 200, characters: 4_000 },
    Detail { least_room: 40_000, steps: 20, characters: 400 },
];
const BARE: Detail = Detail { least_room: 0, steps: 0, characters: 200 };

#[derive(Serialize)]
struct Step<'a> {
    number: usize,
    #[serde(flatten)]
    step: &'a AccountStep,
    /// For each exchange.
    curls: Vec<String>,
}

/// A step by itself, or those that were sent together.
#[derive(Serialize)]
struct Group<'a> {
    steps: Vec<Step<'a>>,
    /// From their release to the last response.
    span_ms: Option<f64>,
}

pub fn section(templates: &Templates, data: &ReportData, drawing: &Drawing, mut room: usize) -> Result<String, Error> {
    let listed = &data.entries[..data.entries.len().min(MOST_LISTED)];
    let (mut tabs, mut articles) = (Vec::new(), Vec::new());
    for (index, entry) in listed.iter().enumerate() {
        let about = context! {
                    finding => Serde(&entry.finding),
                    ends_at_failure => entry.route.last().is_some_and(|node| drawing.place_of(*node).is_some() && entry.finding.route.last() == Some(&data.graph.signature(*node))),
        fails => entry.finding.fails(data.summary.fail_on),
                    route => Serde(Vec::from_iter(entry.route.iter().filter_map(|node| drawing.place_of(*node)))),
                };
        let spare = room.saturating_sub((listed.len() - index) * RESERVED_BYTES);
        // The page opens on the first one, which must not starve for the sake of the last.
        let share = if index == 0 { room / 2 } else { spare };
        let (tab, article) = (templates.render("tab.html", about.clone())?, article(templates, entry, &about, share)?);
        let Some(left) = room.checked_sub(tab.len() + article.len()) else { break };
        room = left;
        tabs.push(Value::from_safe_string(tab));
        articles.push(Value::from_safe_string(article));
    }
    templates.render("findings.html", context! { left_out => data.entries.len() - tabs.len(), tabs, articles })
}

fn article(templates: &Templates, entry: &Entry, about: &Value, room: usize) -> Result<String, Error> {
    let account = entry.account.as_ref();
    let rows = account.map(sequence_diagram::rows).unwrap_or_default();
    let render = |detail: Detail| {
        let context = context! {
            account => Serde(account),
            groups => Serde(account.map(|account| groups(account, detail)).unwrap_or_default()),
            rows => Serde(&rows[rows.len().saturating_sub(detail.steps)..]),
            timeline_of_cluster => Serde(account.and_then(|account| timeline(account, detail.steps))),
            replay => Serde(&entry.replay),
            detail => Serde(detail),
            ..about.clone()
        };
        templates.render("finding.html", context)
    };
    for detail in DETAILS.into_iter().filter(|detail| detail.least_room <= room) {
        let article = render(detail)?;
        if article.len() <= room {
            return Ok(article);
        }
    }
    render(BARE)
}

fn groups(account: &Account, detail: Detail) -> Vec<Group<'_>> {
    let skipped = account.steps.len().saturating_sub(detail.steps);
    let mut numbers = skipped + 1..;
    let are_together =
        |a: &AccountStep, b: &AccountStep| a.overlap.zip(b.overlap).is_some_and(|(a, b)| a.group == b.group);
    let mut groups = Vec::new();
    for members in account.steps[skipped..].chunk_by(are_together) {
        let steps = members.iter().zip(&mut numbers).map(|(step, number)| Step {
            number,
            step,
            curls: step.exchanges.iter().map(Transcript::curl).collect(),
        });
        let span_ms = members.iter().filter_map(|step| Some(step.overlap?.end_ms.max(0.001))).reduce(f64::max);
        groups.push(Group { steps: steps.collect(), span_ms });
    }
    groups
}
