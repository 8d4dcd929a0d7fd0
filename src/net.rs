//! What every user of the network needs: a runtime, TLS, and an HTTP client that goes nowhere by itself.

use std::time::Duration;

use base::error::{Error, Result};
use reqwest::{Client, ClientBuilder};
use rustls::pki_types::CertificateDer;

use crate::tls::{Check, tls_provider, trusting};

/// A runtime that works on the calling thread, so that a request costs no hand-over.
pub fn runtime() -> Result<tokio::runtime::Runtime> {
    let built = tokio::runtime::Builder::new_current_thread().enable_all().build();
    built.map_err(|cause| Error::unusable(format!("cannot set up networking: {cause}")))
}

/// A pooled connection is not trusted for longer than the shortest keep-alive that servers commonly allow.
pub const LONGEST_IDLE: Duration = Duration::from_millis(750);

pub const AGENT: &str = concat!("tlafuzz/", env!("CARGO_PKG_VERSION"));

pub const TRUSTING: &str = "if the certificate is the right one, name it or its issuer in `target.ca_file`";

/// A client that talks to the address it is given and to no other.
pub fn direct_client(needs_trust_store: bool) -> ClientBuilder {
    install_tls();
    let builder = Client::builder()
        .redirect(reqwest::redirect::Policy::none())
        .retry(reqwest::retry::never())
        .no_proxy()
        .pool_idle_timeout(LONGEST_IDLE)
        .user_agent(AGENT);
    // Plain HTTP must work on a machine that has none.
    if needs_trust_store { builder } else { builder.tls_certs_only([]) }
}

/// Has to be called before an HTTP client is built.
pub fn install_tls() {
    // An error only says that one is installed already.
    let _ = tls_provider().install_default();
}

/// The innermost error, which is the one that says something.
pub fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error).to_string()
}

/// A `direct_client` that trusts only these certificates. One of them may be the server's own.
pub fn client_trusting(certificates: Vec<CertificateDer<'static>>) -> Result<ClientBuilder> {
    let tls = trusting(certificates, Check::IssuerAndName)?.with_no_client_auth();
    Ok(direct_client(false).tls_backend_preconfigured(tls))
}
