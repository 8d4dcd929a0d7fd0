//! What an actor got by logging in.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use reqwest::header::SET_COOKIE;

use super::exchange::Reply;
use crate::target::template_scope::{self, Names};

#[derive(Clone, Default)]
pub struct Session {
    pub saved: Arc<Names>,
    pub writes: Vec<template_scope::Write>,
    pub cookies: BTreeMap<String, String>,
    pub renew_at: Option<Instant>,
    pub access_token: Option<String>,
    /// Whether a server other than the target gave it.
    pub is_from_elsewhere: bool,
}

impl Session {
    /// Makes what the login saved visible to a new trace.
    pub fn carry_into(&self, names: &mut Names) {
        names.apply(&self.writes);
    }

    pub fn keep_cookies(&mut self, reply: &Reply) {
        let pairs = reply
            .headers
            .get_all(SET_COOKIE)
            .iter()
            .filter_map(|line| line.to_str().ok()?.split(';').next()?.split_once('='));
        self.cookies.extend(pairs.map(|(name, value)| (name.trim().to_owned(), value.trim().to_owned())));
    }
}
