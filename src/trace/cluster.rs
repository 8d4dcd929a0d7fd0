//! The faults that are in force in a cluster, and a step's place in the cluster's history.

use std::sync::Arc;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::in_memory_hash::hash_of;
use super::step::{Args, Fault, Step, StepKind, Trace};
use super::type_aliases::Json;

pub const MOST_MEMBERS: usize = 9;
/// The detail of the failure of a cluster that does not serve again after its faults.
pub const NO_RECOVERY: &str = "recovery";

/// What `--faults` can ask for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum FaultKind {
    /// Cut one member off, split the members, or cut one direction of a link
    Partition,
    /// Stop a member with SIGSTOP, and let it go on later
    Pause,
    /// Stop a member with SIGKILL, and restart it on the same data
    Kill,
}

/// Members are known by their places in the config.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Faults {
    members: usize,
    /// For each member, those that it cannot send to, one bit each.
    cut: [u16; MOST_MEMBERS],
    status: [Status; MOST_MEMBERS],
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Status {
    #[default]
    Running,
    Paused,
    Killed,
}

impl Faults {
    pub fn none(members: usize) -> Self {
        Self { members, ..Self::default() }
    }

    pub fn is_empty(&self) -> bool {
        *self == Self::none(self.members)
    }

    pub fn status(&self, member: usize) -> Status {
        self.status[member]
    }

    pub fn is_cut(&self, from: usize, to: usize) -> bool {
        self.cut[from] >> to & 1 == 1
    }

    pub fn has_cuts(&self) -> bool {
        self.cut != [0; MOST_MEMBERS]
    }

    /// What is in force after a fault on the members that it names, or why it cannot be injected now.
    pub fn after(mut self, fault: Fault, named: &[usize]) -> Result<Self, &'static str> {
        match (fault, named) {
            (Fault::Heal, []) => self = Self::none(self.members),
            (Fault::Isolate, [_]) | (Fault::Split, [_, ..]) => {
                for (inside, outside) in
                    named.iter().cartesian_product((0..self.members).filter(|it| !named.contains(it)))
                {
                    self.cut[*inside] |= 1 << outside;
                    self.cut[outside] |= 1 << inside;
                }
            }
            (Fault::Cut, &[from, to]) if from != to => self.cut[from] |= 1 << to,
            (Fault::Pause | Fault::Resume | Fault::Kill | Fault::Restart, &[member]) => {
                self.status[member] = match (fault, self.status[member]) {
                    (Fault::Pause, Status::Running) => Status::Paused,
                    (Fault::Kill, Status::Running | Status::Paused) => Status::Killed,
                    (Fault::Resume, Status::Paused) | (Fault::Restart, Status::Killed) => Status::Running,
                    (Fault::Restart, _) => return Err("the member has not been killed"),
                    (Fault::Resume, _) => return Err("the member is not paused"),
                    _ => return Err("the member is not running"),
                }
            }
            _ => return Err("it names the wrong number of members"),
        }
        Ok(self)
    }

    /// These faults, and a cut of every link to a paused member.
    pub fn with_paused_unreachable(mut self) -> Self {
        let paused = (0..self.members).filter(|it| self.status[*it] == Status::Paused).map(|it| 1 << it).sum::<u16>();
        self.cut[..self.members].iter_mut().for_each(|cut| *cut |= paused);
        self
    }

    pub fn can_talk(&self, one: usize, other: usize) -> bool {
        [one, other].iter().all(|it| self.status[*it] == Status::Running)
            && !self.is_cut(one, other)
            && !self.is_cut(other, one)
    }

    /// Whether a member should serve, whoever leads: it can talk to a majority, and to every other member that can.
    pub fn should_serve(&self, member: usize) -> bool {
        let has_majority =
            |one: usize| 2 * (0..self.members).filter(|it| self.can_talk(one, *it)).count() > self.members;
        has_majority(member) && (0..self.members).all(|other| self.can_talk(member, other) || !has_majority(other))
    }

    /// How one member is affected: its status, and how many it cannot send to and hear from.
    pub fn position(&self, member: usize) -> (Status, u32, usize) {
        (
            self.status[member],
            self.cut[member].count_ones(),
            (0..self.members).filter(|it| self.is_cut(*it, member)).count(),
        )
    }

    /// The same for faults that differ only in the names of the members.
    pub fn shape(&self) -> u64 {
        hash_of(Vec::from_iter((0..self.members).map(|member| self.position(member)).sorted()))
    }

    /// How a member is affected, in words. Those on the larger side of a partition are not.
    pub fn describe(&self, member: usize, names: &[Arc<str>]) -> String {
        let lost = Vec::from_iter((0..self.members).filter(|to| self.is_cut(member, *to)));
        let is_mutual = lost.iter().all(|other| self.is_cut(*other, member));
        let listed = lost.iter().map(|it| &names[*it]).join(", ");
        match self.status[member] {
            Status::Paused => "paused".to_owned(),
            Status::Killed => "killed".to_owned(),
            Status::Running if lost.is_empty() || is_mutual && self.should_serve(member) => String::new(),
            Status::Running if !is_mutual => format!("cannot send to {listed}"),
            Status::Running if lost.len() + 1 == self.members => "isolated".to_owned(),
            Status::Running => format!("cut off from {listed}"),
        }
    }
}

/// When and where a step of a cluster happened. Times are in microseconds from the start of the trace.
#[derive(Clone, Copy, Debug, Default)]
pub struct Timing {
    /// No two steps of a trace have the same.
    pub start: u64,
    /// `None` for a request that has had no answer.
    pub end: Option<u64>,
    /// Those in force once the step has begun.
    pub faults: Faults,
    pub client: usize,
    /// The member that took the request, which is not the step's if that one declined.
    pub member: usize,
    /// How often it was sent before, each time with an unknown outcome.
    pub lost_tries: usize,
    /// This step or an earlier one may have made a value that could not be saved.
    pub has_lost_a_save: bool,
}

/// How an answer goes against the history before it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Anomaly {
    /// It fits the state before this earlier step.
    Stale(usize),
    /// It fits the state before this write, and the cluster has healed since.
    Lost(usize),
    Unexplained,
}

impl Anomaly {
    /// It is part of a finding's id.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Stale(_) => "stale",
            Self::Lost(_) => "lost",
            Self::Unexplained => "unexplained",
        }
    }

    pub fn missed_step(self) -> Option<usize> {
        if let Self::Stale(step) | Self::Lost(step) = self { Some(step) } else { None }
    }
}

/// The answer that a history cannot explain. A late one is not that of the last step.
#[derive(Clone, Debug)]
pub struct Blame {
    pub at: usize,
    /// That of the write, where one is lost.
    pub action: Arc<str>,
    pub anomaly: Anomaly,
}

impl Step {
    /// A fault on these members.
    pub(crate) fn fault_on(fault: Fault, members: &[&str]) -> Self {
        let args = match (fault, members) {
            (_, []) => Vec::new(),
            (Fault::Split, side) => vec![("members", Json::from(side))],
            (Fault::Cut, [from, to]) => vec![("from", Json::from(*from)), ("to", Json::from(*to))],
            (_, [member, ..]) => vec![("member", Json::from(*member))],
        };
        let args = Args::new(args.into_iter().map(|(name, value)| (name.to_owned(), value)).collect());
        Self { args, ..Self::inject(fault) }
    }

    /// The member that a call goes to, or those that a fault is on.
    pub(crate) fn members(&self) -> Vec<&str> {
        if !self.is_fault() {
            return Vec::from_iter(self.member.as_deref());
        }
        let side = self.args.get("members").and_then(Json::as_array).into_iter().flatten().filter_map(Json::as_str);
        ["member", "from", "to"].into_iter().filter_map(|name| self.text_argument(name)).chain(side).collect()
    }

    pub(crate) fn with_members_renamed(&self, rename: impl Fn(&str) -> Arc<str>) -> Self {
        let members = Vec::from_iter(self.members().into_iter().map(rename));
        match self.kind() {
            StepKind::Call => Self { member: members.into_iter().next(), ..self.clone() },
            StepKind::Inject(fault) => {
                Self { no_wait: self.no_wait, ..Self::fault_on(fault, &Vec::from_iter(members.iter().map(|it| &**it))) }
            }
        }
    }
}

/// How many rotations a trace has. Which member leads is a matter of chance, so a failure that needs the leader comes
/// back in only one of them.
pub fn rotations(trace: &[Step], names: &[Arc<str>]) -> usize {
    if trace.iter().all(|step| step.members().is_empty()) { 1 } else { names.len().max(1) }
}

/// The same trace with each member's part given to the one so many places on.
pub fn rotated(trace: &[Step], names: &[Arc<str>], by: usize) -> Trace {
    let rename = |name: &str| match names.iter().position(|it| **it == *name) {
        Some(place) => names[(place + by) % names.len()].clone(),
        None => name.into(),
    };
    trace.iter().map(|step| if by == 0 { step.clone() } else { step.with_members_renamed(rename) }).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(count: usize) -> Vec<Arc<str>> {
        ["a", "b", "c", "d", "e"][..count].iter().map(|it| Arc::from(*it)).collect()
    }

    type Injected<'a> = &'a [(Fault, &'a [usize])];

    fn after(members: usize, faults: Injected) -> Result<Faults, &'static str> {
        faults.iter().try_fold(Faults::none(members), |now, (fault, named)| now.after(*fault, named))
    }

    #[test]
    fn only_the_members_that_any_leader_can_reach_should_serve() {
        use Fault::{Cut, Heal, Isolate, Kill, Pause, Restart, Resume, Split};
        let cases: [(usize, Injected, &str, &str); 9] = [
            (3, &[], "abc", "||"),
            (3, &[(Isolate, &[0])], "bc", "isolated||"),
            (3, &[(Cut, &[0, 1])], "c", "cannot send to b||"),
            (3, &[(Pause, &[1]), (Kill, &[2])], "", "|paused|killed"),
            (3, &[(Pause, &[1]), (Resume, &[1]), (Kill, &[2]), (Restart, &[2])], "abc", "||"),
            (3, &[(Isolate, &[0]), (Kill, &[1]), (Heal, &[])], "abc", "||"),
            (2, &[(Isolate, &[0])], "", "isolated|isolated"),
            (5, &[(Split, &[0, 1])], "cde", "cut off from c, d, e|cut off from c, d, e|||"),
            (1, &[], "a", ""),
        ];
        for (count, faults, serving, words) in cases {
            let (now, names) = (after(count, faults).unwrap(), names(count));
            assert_eq!(
                (0..count).filter(|it| now.should_serve(*it)).map(|it| &names[it]).join(""),
                serving,
                "{faults:?}"
            );
            assert_eq!((0..count).map(|it| now.describe(it, &names)).join("|"), words);
        }
    }

    #[test]
    fn a_fault_that_does_not_apply_is_refused() {
        use Fault::{Cut, Isolate, Kill, Pause, Resume};
        let cases: [Injected; 4] =
            [&[(Resume, &[0])], &[(Kill, &[0]), (Pause, &[0])], &[(Cut, &[1, 1])], &[(Isolate, &[])]];
        cases.iter().for_each(|faults| assert!(after(3, faults).is_err(), "{faults:?}"));
    }

    #[test]
    fn a_shape_ignores_names_and_nothing_else() {
        let shape = |fault, named: &[usize]| after(3, &[(fault, named)]).unwrap().shape();
        assert_eq!(shape(Fault::Isolate, &[0]), shape(Fault::Split, &[0, 1]));
        assert_eq!(shape(Fault::Cut, &[0, 1]), shape(Fault::Cut, &[2, 0]));
        assert!(
            [shape(Fault::Isolate, &[0]), shape(Fault::Cut, &[0, 1]), shape(Fault::Pause, &[0])].iter().all_unique()
        );
    }

    #[test]
    fn a_rotation_moves_calls_and_faults_alike() {
        let call = Step { member: Some("c".into()), ..Step::new("Get".into(), Args::default()) };
        let cut = Step { no_wait: true, ..Step::fault_on(Fault::Cut, &["a", "b"]) };
        let trace = [cut, Step::fault_on(Fault::Split, &["a", "c"]), call, Step::fault_on(Fault::Heal, &[])];
        let text = rotated(&trace, &names(3), 1).iter().join("; ");
        assert_eq!(text, "cut(b, c), no wait; split(b, a); Get at a; heal");
    }
}
