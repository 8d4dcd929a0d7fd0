//! The engine that needs no Java. It gives TLC's answer or refuses. `syntax` reads the spec, `compile` turns each
//! operator that is asked for into `code`, `eval` gives its value, and `walk` finds the states that it allows.

mod arguments;
mod bags;
mod budget;
mod choose;
mod code;
mod community;
mod compile;
mod eval;
mod failure;
mod frame;
mod heads;
mod model;
mod operators;
mod program;
mod reasons;
mod scope;
mod set_forms;
mod sets;
mod tlc_order;
mod walk;

pub use model::Embedded;
