//! What is worth walking to.

/// In the order in which they are pursued.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Goal {
    /// A move that is new in what one kind of thing shows, whatever the rest of the state is.
    Facet,
    /// A read or forbidden step that is new in that way.
    FacetProbe,
    /// A move that is new up to renaming.
    Shape,
    /// A move to a new state.
    State,
    /// A read or forbidden step that is new up to renaming.
    Probe,
    /// Any move not yet made.
    Step,
    /// A move that looks like a known bug's.
    Hazard,
}

impl Goal {
    pub fn is_probe(self) -> bool {
        matches!(self, Self::FacetProbe | Self::Probe)
    }
}

pub const GOALS: [Goal; 7] =
    [Goal::Facet, Goal::FacetProbe, Goal::Shape, Goal::State, Goal::Probe, Goal::Step, Goal::Hazard];
