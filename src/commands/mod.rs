//! One file for each command: its options, and its work.

pub mod check;
pub mod compare;
pub mod corpus_minimize;
pub mod corpus_rename;
pub mod demo;
pub mod doctor;
mod exit_precedence;
pub mod explore;
pub mod fuzz;
pub mod init;
pub mod learn;
mod learn_surroundings;
pub mod leftover_snapshot;
pub mod merge;
mod rejudge;
pub mod replay;
pub mod report;
mod resume;
mod run_campaign;
pub mod sample;
pub mod serve;
mod shared_options;
mod spec_options;
pub mod tlc;
mod versions;

pub use fuzz::Caller;
