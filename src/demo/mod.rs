//! The sample shop: a small API with bugs that can be switched on, and the files that describe it.

mod bug;
mod http;
pub mod paxos;
mod shop;
#[cfg(test)]
mod tests;
mod types;
mod write_log;

use std::net::{Ipv4Addr, SocketAddr};
use std::path::Path;

use base::error::{Error, Result};
use tokio::net::TcpListener;

use http::DOCUMENT;

pub use bug::Bug;

pub const FILES: [(&str, &str); 4] = [
    ("Shop.tla", include_str!("../../specs/shop/Shop.tla")),
    ("Shop.cfg", include_str!("../../specs/shop/Shop.cfg")),
    ("tlafuzz.toml", include_str!("../../specs/shop/tlafuzz.toml")),
    ("openapi.yaml", DOCUMENT),
];

/// Runs the shop on 127.0.0.1 until the process ends. With `data`, it keeps its state in that folder.
///
/// This starts its own runtime, so it must be called outside of one.
pub fn serve(port: u16, bugs: &[Bug], data: Option<&Path>, announce: impl FnOnce(SocketAddr)) -> Result<()> {
    let service = http::Service::open(bugs, data)?;
    let cannot_serve = |cause| Error::unusable(format!("cannot serve the shop on 127.0.0.1:{port}: {cause}"));
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(cannot_serve)?;
    runtime.block_on(async {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))
            .await
            .map_err(|cause| cannot_serve(cause).fix("choose another --port"))?;
        announce(listener.local_addr().map_err(cannot_serve)?);
        http::serve(listener, service).await.map_err(cannot_serve)
    })
}

/// Writes a sample's spec and config into `folder`, which is made if need be.
pub fn write_files(folder: &Path, files: &[(&str, &str)]) -> Result<()> {
    std::fs::create_dir_all(folder).map_err(Error::writing(folder))?;
    files.iter().try_for_each(|(name, text)| {
        let path = folder.join(name);
        std::fs::write(&path, text).map_err(Error::writing(&path))
    })
}
