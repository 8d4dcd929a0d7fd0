pub mod mutation;
pub mod mutators;
pub mod planner;
pub mod races_restarts;
pub mod revisit;
