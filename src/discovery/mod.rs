//! Finds out by experiment how each operation is made to succeed, and what it does. What it finds goes into the map.

mod addresses;
mod controls;
mod field_keys;
mod fields;
mod keys;
mod lists;
mod optional;
mod schedule;
mod session;
mod shapes;
mod solve;
mod success;
mod tasks;

pub use schedule::ApiDiscovery;
