mod chance;
pub mod list;
mod mutation;
mod mutation_queue;
pub mod mutators;
mod planned;
pub mod planner;
pub mod races_restarts;
mod random_batches;
mod revisit;
pub mod step_source;
mod stored;
pub mod supply_context;
#[cfg(test)]
mod tests;
pub mod trials;
