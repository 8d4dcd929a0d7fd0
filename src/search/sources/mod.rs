mod chance;
pub mod list;
mod mutation;
mod mutation_queue;
pub mod mutators;
mod planned;
pub mod planner;
pub mod races_restarts;
mod revisit;
mod seeds;
pub mod step_source;
pub mod stock;
mod stored;
#[cfg(test)]
mod tests;
