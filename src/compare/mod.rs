//! Holds a new version of a service against an old one.
//!
//! The search runs on the old version. When a trace is over, it is played again on the new one, and then on the old
//! one for as long as a difference may be noise. One trace runs at a time, so the two may share a database.

mod diff;
mod driver;
mod evidence;
mod matching;
mod noise;
mod plays;
mod script;
mod target;

pub use target::ComparedTarget;
