//! The driver for an HTTP service: its client, actors, resets, and the entities of a trace.

mod actions;
mod actors;
mod answer;
mod attempt;
pub mod base_url;
mod call;
pub mod client;
mod client_tls;
mod connection;
pub mod cookie_jar;
mod credentials;
mod driver;
pub mod exchange;
mod fetch_document;
mod first_contact;
mod group;
mod handle;
mod har;
mod login;
pub mod login_state;
mod oauth2;
mod operations;
mod ownership;
pub mod render;
pub mod reply;
mod reply_outcome;
mod request_view;
mod reset;
mod restart;
mod spare;
mod startup;
mod tape;
mod target;
mod template_scope;
mod throttle;
mod transport;
pub mod unsent_reason;
mod usage;

pub use answer::class_of_refusal;
pub use base_url::parse_base_url;
pub use call::{AsHttp, HttpCall};
pub use client::TraceState;
pub use driver::HttpDriver;
pub use exchange::Exchange;
pub use fetch_document::load_document;
pub use handle::Handle;
pub use har::Har;
pub use oauth2::TokenServers;
pub use reply::Reply;
pub use tape::Tape;
pub use target::HttpTarget;
pub use template_scope::{Names, Scope};
pub use usage::{ApiUsage, StepsAre};

#[cfg(test)]
pub use {exchange::Outgoing, transport::StandIn};
