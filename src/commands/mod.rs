//! One file for each command: its options, and its work.

pub mod check;
pub mod demo;
pub mod doctor;
mod exit_code;
pub mod explore;
pub mod fuzz;
pub mod init;
pub mod merge;
pub mod minimize;
mod rejudge;
pub mod replay;
pub mod report;
mod resume;
pub mod sample;
pub mod serve;
mod shared_options;
pub mod snapshot;
mod spec_options;
mod supervise;
pub mod tlc;

pub use fuzz::Caller;
