//! Ports for a target that tlafuzz starts.

use std::collections::BTreeSet;
use std::net::{Ipv4Addr, TcpListener};
use std::sync::Mutex;

use base::error::{Error, Result};
use base::threads::lock;

use crate::drivers::http::Names;

/// A free port whose successor is free too, from below the range that outgoing connections use.
pub fn free_port_pair() -> Result<u16> {
    static TAKEN: Mutex<BTreeSet<u16>> = Mutex::new(BTreeSet::new());
    let is_free = |port: u16| TcpListener::bind((Ipv4Addr::LOCALHOST, port)).is_ok();
    let mut candidates = (0..500).map(|_| rand::random_range(5_500..16_000) * 2);
    candidates
        .find(|&port| is_free(port) && is_free(port + 1) && lock(&TAKEN).insert(port))
        .ok_or_else(|| Error::unusable("there is no free port on 127.0.0.1"))
}

/// Sets `port` and `port2`.
pub fn choose_ports(names: &mut Names) -> Result<()> {
    let port = free_port_pair()?;
    names.set("port", port);
    names.set("port2", port + 1);
    Ok(())
}
