//! TLS to PostgreSQL, whose modes check less of a server than HTTPS does.

use std::path::PathBuf;

use base::error::{Error, Result};
use rustls::pki_types::PrivateKeyDer;
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::tls::{Check, pem, trusting};

pub struct Tls {
    pub check: Check,
    /// Without these, the system's.
    pub roots: Option<PathBuf>,
    /// Our certificate and its key.
    pub identity: Option<(PathBuf, PathBuf)>,
}

impl Tls {
    pub fn connector(&self) -> Result<MakeRustlsConnect> {
        let trusted = match &self.roots {
            _ if self.check < Check::Issuer => Vec::new(),
            Some(path) => pem(path)?,
            None => rustls_native_certs::load_native_certs().certs,
        };
        let builder = trusting(trusted, self.check)?;
        let mut config = match &self.identity {
            Some((certificate, key)) => builder
                .with_client_auth_cert(pem(certificate)?, pem::<PrivateKeyDer>(key)?.swap_remove(0))
                .map_err(|cause| Error::input(format!("cannot use {}: {cause}", key.display())))?,
            None => builder.with_no_client_auth(),
        };
        config.alpn_protocols = vec![b"postgresql".into()];
        Ok(MakeRustlsConnect::new(config))
    }
}
