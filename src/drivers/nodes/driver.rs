//! Runs the steps of a schedule on one process for each node.

use std::sync::Arc;
use std::time::{Duration, Instant};

use base::error::{Error, Result};
use base::text::counted;
use itertools::Itertools;
use minijinja::context;

use super::answer::Answer;
use super::network::{Move, Network};
use super::process::{LONGEST_LINE, NodeProcess, Silence, text};
use super::repeats::Repeats;
use crate::api::Inventory;
use crate::config::{Config, NodeSettings, Template};
use crate::drivers::driver::{Driver, Group, Introduction, Patience, Performed, Start, Target};
use crate::drivers::process::{TargetLog, program};
use crate::drivers::template_env::{environment, hide_environment};
use crate::drivers::{Record, SharedTarget, Skipped};
use crate::trace::schedule::{DELIVER, REQUEST, TIMER};
use crate::trace::{ActionCounts, ActionRole, Class, Failure, Json, Kind, Outcome, Severity, Step};

/// For a process's first answer.
const STARTING: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub struct NodeTarget {
    pub config: Arc<Config>,
    pub settings: Arc<NodeSettings>,
    pub shared: Arc<SharedTarget>,
}

impl Target for NodeTarget {
    fn describe(&self, action: &str) -> ActionCounts {
        let essential = match (self.settings.names.len(), self.settings.requests.len()) {
            (2.., _) => DELIVER,
            (_, 0) => TIMER,
            _ => REQUEST,
        };
        let role = if action == essential { ActionRole::Essential } else { ActionRole::Write };
        ActionCounts { role, ..ActionCounts::default() }
    }

    fn open(&self, worker: usize) -> Result<Box<dyn Driver>> {
        hide_environment(&self.config, "");
        let count = self.settings.names.len();
        let log = |node: usize| {
            let name = format!("node-{worker}-{}.log", base::text::url_value(&self.settings.names[node]));
            TargetLog::new(self.shared.log_folder.as_ref().map(|folder| folder.join(name)))
        };
        Ok(Box::new(NodeDriver {
            target: self.clone(),
            processes: (0..count).map(|_| None).collect(),
            logs: (0..count).map(log).collect(),
            network: Network::new(&self.settings),
            repeats: Repeats::new(count),
            line: Vec::new(),
            timeout: self.settings.timeout,
            latest: 0,
            has_answered: vec![false; count],
            sent: 0,
        }))
    }
}

impl NodeTarget {
    fn spawn(&self, log: &TargetLog) -> Result<NodeProcess> {
        let (Self { config, settings, shared }, own) = (self, self.shared.own_binary());
        let scope =
            context! { env => environment(&shared.extra_env), tlafuzz => own.map(|path| path.display().to_string()) };
        let text = |template: &Template| template.text(&scope).map_err(|it| config.file.error(it.span, it.reason));
        program::run(config, shared, &settings.command, &text, |mut command| {
            for (name, value) in &settings.env {
                command.env(name, text(value)?);
            }
            Ok(NodeProcess::spawn(command, log))
        })
    }
}

struct NodeDriver {
    target: NodeTarget,
    /// `None` until it is needed, and after it has died or hung.
    processes: Vec<Option<NodeProcess>>,
    logs: Vec<TargetLog>,
    network: Network,
    repeats: Repeats,
    line: Vec<u8>,
    timeout: Duration,
    /// The node whose log is of interest.
    latest: usize,
    /// For each node, whether any of its processes has. Until then a failure is the setup's.
    has_answered: Vec<bool>,
    sent: u64,
}

impl NodeDriver {
    fn step(&mut self, chosen: Move, id: Option<u32>, work: &mut dyn FnMut()) -> Result<Record> {
        let (node, started) = (self.network.receiver(chosen), Instant::now());
        let (step, input) = self.network.take(chosen, id);
        self.line.clear();
        serde_json::to_writer(&mut self.line, &input).map_err(Error::unusable)?;
        self.line.push(b'\n');
        (self.latest, self.sent) = (node, self.sent + 1);

        let process = match &mut self.processes[node] {
            Some(process) => process,
            none => none.insert(self.target.spawn(&self.logs[node])?),
        };
        let timeout = if process.has_answered { self.timeout } else { STARTING.max(self.timeout) };
        let mut record = Record::new(step, Outcome::Ok);
        record.answer.requests.sent = 1;
        match process.ask(&self.line, timeout, &self.target.shared.stop, work) {
            Ok(line) => {
                let answer = Answer::read(line, input, node, &self.network.names).map_err(|why| (why, text(line)));
                let answer = answer.map_err(|(why, line)| self.protocol_error(node, &why, &line))?;
                self.has_answered[node] = true;
                self.network.apply(node, &answer);
                let is_start = matches!(chosen, Move::Start(_) | Move::Crash(_));
                let differing = self.repeats.differing_part(node, is_start, &self.line, &answer);
                record.failure = differing.map(|part| self.inconsistency(node, part));
                record.event.record = Some(answer.record);
                record.answer.duration = started.elapsed();
                record.answer.requests.slowest = record.answer.duration;
            }
            Err(silence) => {
                let failure = self.failure(node, silence, timeout)?;
                record.answer.class = if failure.kind == Kind::Timeout { Class::TimedOut } else { Class::Failed };
                record.answer.requests.timed_out = u64::from(failure.kind == Kind::Timeout);
                (record.event.outcome, record.event.record) =
                    (Some(Outcome::Unknown), Some(Arc::new(Json::from(input))));
                record.failure = Some(failure);
            }
        }
        record.is_final = record.failure.is_some();
        Ok(record)
    }

    fn inconsistency(&self, node: usize, part: &str) -> Failure {
        let message =
            format!("{} had the same inputs before, and then gave a different `{part}`", self.network.names[node]);
        // Nothing that is found on such a node would replay.
        Failure { severity: Severity::Critical, ..Failure::new(Kind::InconsistentState, part, message) }
    }

    /// Ends the process. It is an error where the node does not speak the protocol.
    fn failure(&mut self, node: usize, silence: Silence, timeout: Duration) -> Result<Failure> {
        self.processes[node] = None;
        let (name, limit) = (&self.network.names[node], humantime::format_duration(timeout));
        let failure = match silence {
            Silence::Stopped => return Err(Error::abandoned(format!("the run ended while it waited for {name}"))),
            Silence::Unasked(lines) => return Err(self.protocol_error(node, "it wrote more than one line", &lines)),
            Silence::TooLong => {
                return Err(self.protocol_error(node, &format!("a line is over {} MiB", LONGEST_LINE >> 20), ""));
            }
            Silence::TimedOut(part) if !part.is_empty() => {
                return Err(self.protocol_error(node, "its line has no end", &part));
            }
            Silence::TimedOut(_) => Failure::doubtful(Kind::Timeout, "", format!("{name} gave no answer in {limit}")),
            Silence::Died(status) => Failure::new(Kind::Crash, status, format!("{name} died ({status})")),
            Silence::HungUp => Failure::new(Kind::Crash, "closed", format!("{name} closed its stdin or its stdout")),
        };
        if self.has_answered[node] {
            return Ok(failure);
        }
        let error = self.logs[node].explaining(format!("{}, before it had answered `start`", failure.message));
        Err(error.fix("a node reads a line from stdin, writes one to stdout, and flushes it"))
    }

    fn protocol_error(&self, node: usize, why: &str, line: &str) -> Error {
        let (name, input) = (&self.network.names[node], text(&self.line));
        Error::unusable(format!("{name} does not speak the protocol: {why}\nLast input: {input}\nIt wrote:   {line}"))
            .fix("answer each line with one JSON object on one line, and log to stderr")
    }

    /// A node that has died since its last answer.
    fn late_death(&mut self, patience: Duration) -> Result<Option<Failure>> {
        for node in 0..self.processes.len() {
            let Some(process) = &mut self.processes[node] else { continue };
            if let Some(status) = process.exit(if node == self.latest { patience } else { Duration::ZERO }) {
                self.latest = node;
                return self.failure(node, Silence::Died(status), self.timeout).map(Some);
            }
            if let Some(line) = process.unasked() {
                return Err(self.protocol_error(node, "it wrote more than one line", &line));
            }
        }
        Ok(None)
    }
}

impl Driver for NodeDriver {
    fn reset(&mut self, patience: Patience) -> Result<Start> {
        let usual = self.target.settings.timeout;
        self.timeout = patience.short_timeout.map_or(usual, |least| least.max(usual / 10).min(usual));
        self.network.reset();
        Ok(Start { late_crash: self.late_death(Duration::ZERO)?, ..Start::default() })
    }

    fn perform(&mut self, group: Group, _: &mut Inventory) -> Result<Vec<Performed>> {
        group.steps.iter().map(|step| self.perform_beside(step, &mut || {})).flatten_ok().collect()
    }

    fn perform_beside(&mut self, step: &Step, work: &mut dyn FnMut()) -> Result<Vec<Performed>> {
        Ok(vec![match self.network.resolve(step) {
            Ok(chosen) => Performed::Done(Box::new(self.step(chosen, step.id, work)?)),
            Err(reason) => Performed::Skipped(Skipped { step: step.clone(), reason: reason.into(), answer: None }),
        }])
    }

    fn sent(&self) -> u64 {
        self.sent
    }

    fn finish(&mut self, patience: Patience) -> Result<Option<Failure>> {
        self.late_death(patience.for_death)
    }

    fn enabled(&self) -> Option<Vec<Step>> {
        Some(self.network.enabled().into_iter().map(|chosen| self.network.step(chosen)).collect())
    }

    fn network(&self) -> Option<&Network> {
        Some(&self.network)
    }

    fn introduction(&self) -> Introduction {
        let nodes = counted(self.processes.len() as u64, "node");
        Introduction { target: Some(format!("{nodes}, started by tlafuzz")), endpoint: None }
    }

    fn log_tail(&self) -> String {
        self.logs[self.latest].tail()
    }

    fn clear_log(&mut self) {
        self.logs.iter().for_each(TargetLog::clear_tail);
    }
}
