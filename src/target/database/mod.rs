//! Resets by snapshots of PostgreSQL and SQLite.

pub mod backup;
pub mod driver;
mod postgres;
mod sqlite;
pub mod watcher;
