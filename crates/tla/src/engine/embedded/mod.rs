//! The engine that needs no Java. It gives TLC's answer or refuses: `syntax` reads the spec, and the evaluator of the
//! `tla-checker` crate gets only plain forms, which tests hold against TLC.

mod code;
mod convert;
mod evaluator;
mod formula;
mod heads;
mod launch;
mod lower;
mod membership;
mod model;
mod operators;
mod program;
mod reasons;
mod scope;
mod server;
mod walk;

pub use launch::Embedded;
