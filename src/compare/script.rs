//! All that one trace sent to the old version, in a form that can be sent to another.

use std::sync::Arc;

use base::error::Result;
use serde_json::json;

use super::matching::Matching;
use crate::api::{ApiMap, Inventory, id_text, names_a_total};
use crate::drivers::http::{AsHttp, Exchange};
use crate::drivers::{Driver, Group, Patience, Performed, Record};
use crate::oracle::{Judge, Oracle, Run};
use crate::trace::{Fields, Json, Outcome, Step, Trace};

pub struct Line {
    /// With symbolic ids, even if it was sent aside.
    pub step: Step,
    /// The place of its record in the run. A request that was sent aside has none.
    pub record: Option<usize>,
    /// A restart has none.
    pub seen: Option<Seen>,
}

/// What one version was asked, and answered.
pub struct Seen {
    pub exchange: Exchange,
    pub sent: Json,
    pub is_read: bool,
    pub outcome: Outcome,
    /// A task that it started has not failed either.
    pub has_succeeded: bool,
    /// The name of each entity of the trace, with its id and its address.
    pub keys: Vec<(String, Vec<String>)>,
}

impl Seen {
    pub fn of(record: &Record, inventory: &Inventory) -> Option<Self> {
        let (call, exchange) = record.http().zip(record.exchange())?;
        let body = || json!({"body": serde_json::from_slice::<Json>(&exchange.request.body).ok()});
        let keys = inventory.entities.iter().map(|entity| {
            (entity.name.clone(), [&entity.id].into_iter().chain(&entity.address).map(id_text).collect())
        });
        Some(Self {
            exchange: exchange.clone(),
            sent: call.input.as_ref().map_or_else(body, |input| input.to_json()),
            is_read: record.is_read(),
            outcome: record.outcome(),
            has_succeeded: record.is_ok() && !call.has_failed_later,
            keys: keys.collect(),
        })
    }

    pub fn status(&self) -> String {
        match self.exchange.status() {
            Some(202) if !self.has_succeeded => "202 and a failed task".to_owned(),
            Some(status) => status.to_string(),
            None => "no response".to_owned(),
        }
    }

    /// What is compared besides the status. A server error's text and a web page are not for clients to rely on.
    pub fn shown(&self) -> Json {
        let Some(reply) = self.exchange.reply.as_ref().ok().filter(|it| it.status < 500) else { return Json::Null };
        let names = reply.headers.keys().map(|name| name.as_str());
        let is_compared = |name: &&str| *name == "location" || names_a_total(name.trim_start_matches("x-"));
        let mut headers =
            Fields::from_iter(names.filter(is_compared).map(|name| (name.to_owned(), reply.header(name).into())));
        let body = match reply.json() {
            Json::Null if !reply.is_page() => String::from_utf8_lossy(&reply.bytes).into(),
            json => json.clone(),
        };
        let media = reply.header("content-type").filter(|_| !reply.bytes.is_empty());
        headers.insert("content-type".to_owned(), media.and_then(|it| it.split(';').next()).into());
        json!({"header": headers, "body": body})
    }
}

/// The steps that lead to a line, and the line itself. Writes that were sent aside become steps too.
pub fn as_trace(lines: &[Line], at: usize) -> Trace {
    let is_needed = |line: &&Line| line.record.is_some() || line.seen.as_ref().is_some_and(|seen| !seen.is_read);
    let steps = lines[..at].iter().filter(is_needed).chain([&lines[at]]);
    steps.map(|line| Step { check: false, experiments: Default::default(), ..line.step.clone() }).collect()
}

/// Sends a script to one version, a line at a time.
pub struct Player<'a> {
    driver: &'a mut dyn Driver,
    api: Option<&'a ApiMap>,
    run: Run,
    judge: Box<dyn Judge>,
    /// The signatures of the states that it has been in.
    pub states: Vec<u64>,
}

impl<'a> Player<'a> {
    pub fn start(
        driver: &'a mut dyn Driver,
        api: Option<&'a ApiMap>,
        signatures: &dyn Oracle,
        patience: Patience,
    ) -> Result<Self> {
        driver.reset(patience)?;
        let mut run = Run::default();
        let judge = signatures.start(&mut run)?;
        Ok(Self { driver, api, run, judge, states: Vec::new() })
    }

    /// `None` if it was not sent. A step goes through the driver, and so keeps to the ownership rule.
    pub fn play(&mut self, line: &Line, matching: &Matching) -> Result<Option<Record>> {
        let performed = match line.record {
            Some(_) => {
                let group = Group { steps: std::slice::from_ref(&line.step), seed: 0, in_turn: None };
                self.driver.perform(group, &mut self.run.inventory)?.pop()
            }
            None => self.with_own_values(line, matching).map_or(Ok(None), |step| self.driver.perform_aside(&step))?,
        };
        let Some(Performed::Done(record)) = performed else { return Ok(None) };
        let mut records = vec![*record];
        if line.record.is_some() {
            self.judge.follow(&mut self.run, &mut records)?;
            self.states.extend(records.iter().flat_map(|record| &record.after).map(|state| state.key));
        }
        Ok(records.pop())
    }

    fn with_own_values(&self, line: &Line, matching: &Matching) -> Option<Step> {
        let (api, mut input) = (self.api?, line.step.input.as_deref()?.clone());
        input.set_from_json(matching.translated(input.to_json()));
        let role = api.operation(api.place(&line.step.action)?).1;
        self.run.inventory.resolve(role, &line.step.args, &mut input).ok()?;
        Some(Step { input: Some(Arc::new(input)), ..line.step.clone() })
    }

    pub fn inventory(&self) -> &Inventory {
        &self.run.inventory
    }

    pub fn finish(self) -> Result<Vec<u64>> {
        self.driver.finish(Patience::default()).map(|_| self.states)
    }
}
