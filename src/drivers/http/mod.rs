//! HTTP to the target: rendering requests, credentials, logins and connections.

mod actors;
pub mod base_url;
pub mod client;
mod connection;
pub mod cookie_jar;
mod credentials;
pub mod exchange;
mod login;
pub mod login_state;
pub mod render;
pub mod reply;
mod throttle;
mod transport;
pub mod unsent_reason;
