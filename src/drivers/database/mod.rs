//! Resets by snapshots of PostgreSQL and SQLite.

pub mod backup;
pub mod digest_after_kill;
pub mod driver;
mod postgres;
mod sqlite;
