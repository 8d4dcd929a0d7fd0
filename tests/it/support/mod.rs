//! What the tests share: a project folder, a scripted HTTP server, and children that end with the test.

pub mod binder;
pub mod builds;
pub mod child;
pub mod clubs;
pub mod commons;
pub mod courses;
pub mod gitea;
pub mod lamp;
pub mod nginx;
pub mod notes;
pub mod postgres;
pub mod project;
pub mod proxy;
pub mod readers;
pub mod replicas;
pub mod server;
pub mod shelves;
pub mod timesheets;

pub use child::{Background, Served, eventually};
pub use project::{Project, Ran};
pub use server::{Request, Response, Server};
