//! A cluster's history as a timeline: a lane for each client and each member, with the faults as bands.
//!
//! An election takes a thousand times as long as a request, so the axis has one column for each moment at which
//! something began or ended. It keeps the order and the overlaps, and is not to scale.

use std::fmt::Write;

use base::text::{clip, printable};
use itertools::Itertools;
use serde::Serialize;

use super::terminal::{BOLD, DIM};
use crate::findings::{Account, InHistory};
use crate::trace::Outcome;

#[derive(Serialize)]
pub struct Timeline<'a> {
    /// The time of each column, in milliseconds.
    pub moments: Vec<f64>,
    pub lanes: Vec<Lane<'a>>,
}

#[derive(Serialize)]
pub struct Lane<'a> {
    pub name: String,
    pub bars: Vec<Bar<'a>>,
    pub bands: Vec<Band<'a>>,
}

/// A request, from its first column to its last.
#[derive(Clone, Serialize)]
pub struct Bar<'a> {
    pub number: usize,
    pub step: &'a str,
    pub outcome: Outcome,
    pub fails: bool,
    pub from: usize,
    pub to: usize,
}

#[derive(Serialize)]
pub struct Band<'a> {
    pub fault: &'a str,
    pub from: usize,
    pub to: usize,
}

/// For the last `most` steps. `None` where the target is no cluster.
pub fn timeline(account: &Account, most: usize) -> Option<Timeline<'_>> {
    let steps = account.steps.iter().enumerate().skip(account.steps.len().saturating_sub(most));
    let steps = Vec::from_iter(steps.filter_map(|(index, step)| Some((index, step, step.in_history.as_ref()?))));
    let times =
        steps.iter().flat_map(|(.., it)| [Some(it.start_ms), it.end_ms.filter(|_| it.client.is_some())]).flatten();
    let moments = Vec::from_iter(times.sorted_by(f64::total_cmp).dedup());
    let (end, column) = (moments.len(), |time: f64| moments.partition_point(|it| *it < time));
    let calls = || steps.iter().filter(|(.., it)| it.client.is_some());
    let bars = Vec::from_iter(calls().map(|&(index, step, own)| {
        // A client that gets no answer waits until it sends its next request.
        let next = calls().find(|(later, _, it)| *later > index && it.client == own.client);
        let to = own.end_ms.or(next.map(|(.., it)| it.start_ms)).map_or(end, column);
        let fails = index == account.failing_step();
        (own, Bar { number: index + 1, step: &step.step, outcome: step.outcome, fails, from: column(own.start_ms), to })
    }));
    let bars_where = |is_own: &dyn Fn(&InHistory) -> bool| {
        bars.iter().filter(|(it, _)| is_own(it)).map(|(_, bar)| bar.clone()).collect()
    };
    let clients = bars.iter().filter_map(|(it, _)| it.client).sorted().dedup().map(|client| Lane {
        name: format!("client {}", client + 1),
        bars: bars_where(&|it| it.client == Some(client)),
        bands: Vec::new(),
    });
    let members = account.members.iter().enumerate().map(|(place, name)| {
        let faults =
            steps.iter().map(|(.., it)| (it.faults.get(place).map_or("", String::as_str), column(it.start_ms)));
        let changes = faults.dedup_by(|a, b| a.0 == b.0).chain([("", end)]).tuple_windows();
        let bands = changes.map(|((fault, from), (_, to))| Band { fault, from, to }).filter(|it| !it.fault.is_empty());
        Lane { name: name.clone(), bars: bars_where(&|it| it.member.as_ref() == Some(name)), bands: bands.collect() }
    });
    let lanes = clients.chain(members).collect();
    (!steps.is_empty()).then_some(Timeline { moments, lanes })
}

pub fn text(account: &Account) -> String {
    const MOST_STEPS: usize = 16;
    let Some(Timeline { moments, lanes }) = timeline(account, MOST_STEPS) else { return String::new() };
    let (scale, mut out) = ((96 / moments.len()).clamp(3, 6), String::from("\n"));
    for Lane { name, bars, bands } in lanes {
        let mut row = vec!['·'; moments.len() * scale + 1];
        for Band { from, to, .. } in &bands {
            row[from * scale..=to * scale].fill('▒');
        }
        for Bar { number, outcome, from, to, .. } in &bars {
            row[from * scale..=to * scale].fill(if *outcome == Outcome::Unknown { '╌' } else { '━' });
            row[from * scale..].iter_mut().zip(number.to_string().chars()).for_each(|(cell, digit)| *cell = digit);
        }
        let (name, faults) = (printable(&clip(&name, 10)), printable(&bands.iter().map(|it| it.fault).join(", then ")));
        let faults = if faults.is_empty() { faults } else { format!("  {DIM}▒ {faults}{DIM:#}") };
        let _ = writeln!(out, "  {BOLD}{name:<10}{BOLD:#}{}{faults}", String::from_iter(row));
    }
    out
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::findings::AccountStep;

    #[test]
    fn requests_are_bars_in_two_lanes_and_a_fault_is_a_band_until_it_ends() {
        let step = |call: Option<(usize, &str)>, start_ms, end_ms: Option<f64>, fault: &str| AccountStep {
            step: String::new(),
            outcome: if end_ms.is_some() { Outcome::Ok } else { Outcome::Unknown },
            exchanges: Vec::new(),
            changes: Vec::new(),
            overlap: None,
            leads_to: None,
            at_node: None,
            in_history: Some(InHistory {
                client: call.map(|it| it.0),
                member: call.map(|it| it.1.to_owned()),
                start_ms,
                end_ms,
                faults: vec![fault.to_owned(), String::new()],
            }),
        };
        let steps = vec![
            step(None, 0.0, Some(900.0), "paused"),
            step(Some((0, "a")), 901.0, None, "paused"),
            step(Some((1, "b")), 902.0, Some(903.0), "paused"),
            step(None, 904.0, Some(905.0), ""),
        ];
        let account = Account { steps, members: vec!["a".to_owned(), "b".to_owned()], ..Account::default() };
        let expected = "
  client 1  ······2╌╌╌╌╌╌╌╌╌╌╌╌╌╌╌╌╌╌╌╌╌╌╌╌
  client 2  ············3━━━━━━············
  a         ▒▒▒▒▒▒2╌╌╌╌╌╌╌╌╌╌╌╌╌╌╌╌╌╌╌╌╌╌╌╌  ▒ paused
  b         ············3━━━━━━············
";
        assert_eq!(anstream::adapter::strip_str(&text(&account)).to_string(), expected);
    }
}
