mod chance;
mod faults;
pub mod list;
mod mutant_tail;
mod mutation;
mod mutation_queue;
mod mutator_credit;
pub mod mutators;
mod planned;
pub mod planner;
pub mod races_restarts;
mod random_batches;
mod revisit;
mod schedules;
mod stored;
pub mod strategy_context;
mod test_cases;
#[cfg(test)]
mod tests;
