//! What is worth walking to.

/// In the order in which they are pursued.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Goal {
    /// Two actions, one right after the other.
    Pair,
    /// A move of one of two entities that are alike, where mix-ups between them show. It is new as a `Projection` is.
    SimilarPair,
    /// A move that is new in what one resource shows, whatever the rest of the state is.
    Projection,

    /// A read or forbidden step that is new beside some one entity in the state.
    NearProbe,
    /// A move that is new up to renaming.
    Shape,
    /// A move to a new state.
    State,
    /// A branch to a new state that the API did not take, after another move than then.
    Branch,
    /// A read or forbidden step that is new up to renaming.
    Probe,
    /// Any move not yet made.
    Step,
    /// A move that looks like a known bug's.
    Hazard,
}

impl Goal {
    /// Whether a state has it whenever one that differs only in names does.
    pub fn is_up_to_renaming(self) -> bool {
        !matches!(self, Self::State | Self::Branch | Self::Step | Self::Hazard)
    }

    pub fn takes_two_moves(self) -> bool {
        matches!(self, Self::Pair | Self::Branch)
    }

    pub fn is_probe(self) -> bool {
        matches!(self, Self::NearProbe | Self::Probe)
    }
}

pub const GOALS: [Goal; 10] = [
    Goal::Pair,
    Goal::SimilarPair,
    Goal::Projection,
    Goal::NearProbe,
    Goal::Shape,
    Goal::State,
    Goal::Branch,
    Goal::Probe,
    Goal::Step,
    Goal::Hazard,
];
