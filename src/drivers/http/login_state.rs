//! What an actor got by logging in.

use std::sync::Arc;
use std::time::Instant;

use super::cookie_jar::Jar;
use super::template_scope;
use super::template_scope::Names;

#[derive(Clone, Default)]
pub struct Session {
    pub saved: Arc<Names>,
    pub writes: Vec<template_scope::Write>,
    /// Those of the login itself, which each trace starts with.
    pub cookies: Jar,
    pub renew_at: Option<Instant>,
    pub token: Option<Token>,
    /// Whether a server other than the target gave it.
    pub is_from_elsewhere: bool,
}

/// From an OAuth2 server.
#[derive(Clone)]
pub struct Token {
    pub access: String,
    pub refresh: Option<String>,
    pub renew_at: Option<Instant>,
}

fn is_ahead(moment: Option<Instant>) -> bool {
    moment.is_none_or(|at| Instant::now() < at)
}

impl Token {
    pub fn is_fresh(&self) -> bool {
        is_ahead(self.renew_at)
    }
}

impl Session {
    pub fn is_fresh(&self) -> bool {
        is_ahead(self.renew_at)
    }

    /// For one that the target has refused. Its refresh token may still be good.
    pub fn expire(&mut self) {
        self.renew_at = Some(Instant::now());
    }

    /// Makes what the login saved visible to a new trace.
    pub fn carry_into(&self, names: &mut Names) {
        names.apply(&self.writes);
    }
}
