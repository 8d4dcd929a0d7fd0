//! The steps of a schedule as a message sequence diagram: a lane for each node, and a row for each step.

use std::fmt::Write;

use base::text::{clip, printable};
use itertools::Itertools;
use serde::Serialize;

use super::terminal::{BOLD, DIM};
use crate::findings::Account;

#[derive(Serialize)]
pub struct Row<'a> {
    pub number: usize,
    pub lane: usize,
    /// For a delivery: the sender's lane, and the number of the step at which it sent.
    pub from: Option<(usize, u32)>,
    pub input: &'a str,
    #[serde(skip)]
    changes: &'a [String],
}

/// Empty where the target is no protocol.
pub fn rows(account: &Account) -> Vec<Row<'_>> {
    let lane = |name: &String| account.nodes.iter().position(|node| node == name);
    let steps = account.steps.iter().zip(1..);
    steps
        .filter_map(|(step, number)| {
            let event = step.at_node.as_ref()?;
            let from = event.from.as_ref().and_then(|(node, sent_by)| Some((lane(node)?, *sent_by)));
            Some(Row { number, lane: lane(&event.node)?, from, input: &event.input, changes: &step.changes })
        })
        .collect()
}

pub fn text(account: &Account) -> String {
    let names = Vec::from_iter(account.nodes.iter().map(|name| printable(&clip(name, 10))));
    let width = names.iter().map(|name| name.chars().count() + 2).max().unwrap_or(0).max(5);
    let heads: String = names.iter().map(|name| format!("{name:<width$}")).collect();
    let (mut out, idle) = (format!("{:7}{BOLD}{}{BOLD:#}\n", "", heads.trim_end()), lanes(names.len(), width, None));
    for row in rows(account) {
        let is_late = |(_, sent_by): &(usize, u32)| *sent_by as usize + 1 != row.number;
        let origin = row.from.filter(is_late).map(|(_, sent_by)| format!("  {DIM}sent at {sent_by}{DIM:#}"));
        let (drawn, input) = (lanes(names.len(), width, Some(&row)), printable(&clip(row.input, 120)));
        let _ = writeln!(out, "  {:>3}. {drawn}   {input}{}", row.number, origin.unwrap_or_default());
        // The long ones are mostly messages, which the diagram has already.
        let changes = row.changes.iter().sorted_by_key(|change| change.len()).join("; ");
        if !changes.is_empty() {
            let _ = writeln!(out, "{:7}{idle}     {DIM}{}{DIM:#}", "", printable(&clip(&changes, 120)));
        }
    }
    out
}

fn lanes(count: usize, width: usize, row: Option<&Row>) -> String {
    let (to, from) = (row.map(|row| row.lane * width), row.and_then(|row| Some(row.from?.0 * width)));
    let mark = |column: usize| match to.zip(from).filter(|(to, from)| to != from) {
        Some((to, from)) if column == to => {
            if from < to {
                '▶'
            } else {
                '◀'
            }
        }
        Some((to, from)) if column == from => {
            if from < to {
                '├'
            } else {
                '┤'
            }
        }
        Some((to, from)) if (to.min(from)..to.max(from)).contains(&column) => '─',
        _ if Some(column) == to => '●',
        _ if column.is_multiple_of(width) => '│',
        _ => ' ',
    };
    (0..=count.saturating_sub(1) * width).map(mark).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::findings::AccountStep;
    use crate::trace::{NodeEvent, Outcome};

    #[test]
    fn a_message_is_an_arrow_from_its_sender_and_a_late_one_says_when_it_was_sent() {
        let step = |node: &str, from: Option<(&str, u32)>, input: &str| AccountStep {
            step: String::new(),
            outcome: Outcome::Ok,
            exchanges: Vec::new(),
            changes: Vec::new(),
            overlap: None,
            in_history: None,
            leads_to: None,
            at_node: Some(NodeEvent {
                node: node.to_owned(),
                from: from.map(|(node, sent_by)| (node.to_owned(), sent_by)),
                input: input.to_owned(),
                ..NodeEvent::default()
            }),
        };
        let steps = vec![step("b", None, "timer t"), step("a", Some(("b", 1)), "1"), step("c", Some(("a", 1)), "2")];
        let account = Account { steps, nodes: ["a", "b", "c"].map(str::to_owned).into(), ..Account::default() };
        let expected = "       a    b    c
    1. │    ●    │   timer t
    2. ◀────┤    │   1
    3. ├─────────▶   2  sent at 1
";
        assert_eq!(anstream::adapter::strip_str(&text(&account)).to_string(), expected);
    }
}
