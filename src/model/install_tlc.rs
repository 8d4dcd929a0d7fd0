//! Downloads the TLC jar into the cache.

use std::fs::Permissions;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use base::error::{Error, Result};
use sha2::{Digest, Sha256};
use tla::tlc::toolchain::{cache_folder, cached_jar};

use crate::net::{install_tls, root_cause};

pub const JAR_URL: &str = "https://github.com/tlaplus/tlaplus/releases/download/v1.7.4/tla2tools.jar";
pub const JAR_SHA256: &str = "936a262061c914694dfd669a543be24573c45d5aa0ff20a8b96b23d01e050e88";
const MAX_JAR_BYTES: usize = 64 << 20;
const BY_HAND: &str = "try again, or download tla2tools.jar yourself and set TLA2TOOLS_JAR to it";

/// Gives the jar's path in the cache. Call it outside a tokio runtime.
pub fn install(url: &str, sha256: &str) -> Result<PathBuf> {
    install_into(&cache_folder()?, url, sha256, MAX_JAR_BYTES)
}

fn install_into(cache: &Path, url: &str, sha256: &str, max_bytes: usize) -> Result<PathBuf> {
    let jar = cached_jar(cache);
    let digest = |bytes: &[u8]| hex::encode(Sha256::digest(bytes));
    if std::fs::read(&jar).is_ok_and(|bytes| digest(&bytes).eq_ignore_ascii_case(sha256)) {
        return Ok(jar);
    }
    let failed = |cause: String| Error::unusable(format!("cannot download {url}: {cause}")).fix(BY_HAND);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let bytes =
        runtime.map_err(|cause| failed(cause.to_string()))?.block_on(download(url, max_bytes)).map_err(failed)?;
    let found = digest(&bytes);
    if !found.eq_ignore_ascii_case(sha256) {
        return Err(failed(format!("its SHA-256 is {found}, not {sha256}")));
    }
    let write = || -> std::io::Result<()> {
        std::fs::create_dir_all(cache)?;
        // An image may be run by another user than the one who built it.
        let mut draft = tempfile::Builder::new().permissions(Permissions::from_mode(0o644)).tempfile_in(cache)?;
        draft.write_all(&bytes)?;
        draft.as_file().sync_all()?;
        draft.persist(&jar)?;
        Ok(())
    };
    write().map_err(Error::writing(&jar))?;
    Ok(jar)
}

async fn download(url: &str, max_bytes: usize) -> Result<Vec<u8>, String> {
    let root_cause = |error: reqwest::Error| root_cause(&error);
    install_tls();
    let client =
        reqwest::Client::builder().connect_timeout(Duration::from_secs(30)).read_timeout(Duration::from_secs(60));
    let mut response = client.build().map_err(root_cause)?.get(url).send().await.map_err(root_cause)?;
    if !response.status().is_success() {
        return Err(format!("the server returned {}", response.status()));
    }
    let mut bytes = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(root_cause)? {
        bytes.extend_from_slice(&chunk);
        if bytes.len() > max_bytes {
            return Err(format!("it is larger than the limit of {max_bytes} bytes"));
        }
    }
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use axum::response::Redirect;
    use axum::routing::get;

    use super::*;

    const ABC_SHA256: &str = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";

    /// The server stops when the runtime is dropped.
    fn serve() -> (tokio::runtime::Runtime, String) {
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let origin = format!("http://{}", listener.local_addr().unwrap());
        let routes = axum::Router::new().route("/moved", get(async || Redirect::temporary("/jar")));
        runtime.spawn(axum::serve(listener, routes.route("/jar", get(async || "abc"))).into_future());
        (runtime, origin)
    }

    #[test]
    fn follows_a_redirect_and_downloads_once() {
        let (server, origin) = serve();
        let cache = tempfile::tempdir().unwrap();
        let install = || install_into(&cache.path().join("new"), &format!("{origin}/moved"), ABC_SHA256, 3).unwrap();
        let jar = install();
        assert_eq!(std::fs::read(&jar).unwrap(), b"abc");
        drop(server);
        assert_eq!(install(), jar);
    }

    #[test]
    fn a_bad_download_leaves_nothing_in_the_cache() {
        let (_server, origin) = serve();
        let cache = tempfile::tempdir().unwrap();
        for (path, sha256, max_bytes, cause) in [
            ("jar", JAR_SHA256, 3, "its SHA-256 is ba78"),
            ("jar", ABC_SHA256, 2, "larger"),
            ("gone", ABC_SHA256, 3, "404"),
        ] {
            let error = install_into(cache.path(), &format!("{origin}/{path}"), sha256, max_bytes).unwrap_err();
            assert!(error.to_string().contains(cause), "{error}");
            assert_eq!(cache.path().read_dir().unwrap().count(), 0);
        }
    }
}
