//! The TLS settings of the HTTP client: whom it trusts, and the certificate that each actor shows.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use base::error::{Error, Result};
use foldhash::HashMap;
use rustls::client::ResolvesClientCert;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::CertifiedKey;
use rustls::{ClientConfig, SignatureScheme};

use crate::config::{Certificate, Config, HttpVersion};
use crate::tls::{Check, pem, tls_provider, trusting};

pub struct ClientTls {
    shared: Identity,
    by_actor: HashMap<String, Identity>,
}

pub struct Identity {
    /// The actor whose own certificate it is.
    pub owner: Option<Arc<str>>,
    pub tls: Arc<ClientConfig>,
    resolver: Arc<Resolver>,
}

#[derive(Debug)]
struct Resolver {
    key: Option<Arc<CertifiedKey>>,
    was_asked: AtomicBool,
}

impl ClientTls {
    pub fn new(config: &Config, is_https: bool) -> Result<Self> {
        let trusted = match &config.target.ca_file {
            Some(path) => pem(path)?,
            None if is_https => rustls_native_certs::load_native_certs().certs,
            None => Vec::new(),
        };
        let identity = |owner, certificate| Identity::new(owner, certificate, &trusted, config.target.http);
        let own = config.actors.iter().filter(|(_, actor)| actor.certificate.is_some());
        let by_actor = own.map(|(name, actor)| Ok((name.clone(), identity(Some(name), actor.certificate.as_ref())?)));
        Ok(Self {
            by_actor: by_actor.collect::<Result<_>>()?,
            shared: identity(None, config.target.certificate.as_ref())?,
        })
    }

    pub fn of(&self, actor: Option<&str>) -> &Identity {
        actor.and_then(|name| self.by_actor.get(name)).unwrap_or(&self.shared)
    }

    /// Whether such a request goes without a certificate on purpose, as one that tests the access of nobody.
    pub fn withholds_certificate(&self, actor: Option<&str>) -> bool {
        actor.is_none() && !self.by_actor.is_empty() && !self.shared.has_certificate()
    }
}

impl Identity {
    fn new(
        owner: Option<&str>,
        certificate: Option<&Certificate>,
        trusted: &[CertificateDer<'static>],
        version: HttpVersion,
    ) -> Result<Self> {
        let resolver = Arc::new(Resolver { key: certificate.map(certified_key).transpose()?, was_asked: false.into() });
        let mut tls = trusting(trusted.to_vec(), Check::IssuerAndName)?.with_client_cert_resolver(resolver.clone());
        tls.alpn_protocols = match version {
            HttpVersion::Auto => vec![b"h2".into(), b"http/1.1".into()],
            HttpVersion::One => vec![b"http/1.1".into()],
            HttpVersion::Two => vec![b"h2".into()],
        };
        Ok(Self { owner: owner.map(Into::into), tls: Arc::new(tls), resolver })
    }

    pub fn has_certificate(&self) -> bool {
        self.resolver.key.is_some()
    }

    /// Whether a server has asked it for a certificate. One that refuses it often hangs up before its alert arrives.
    pub fn was_asked(&self) -> bool {
        self.resolver.was_asked.load(Ordering::Relaxed)
    }
}

fn certified_key(Certificate { cert_file, key_file }: &Certificate) -> Result<Arc<CertifiedKey>> {
    let (chain, place) = (pem::<CertificateDer>(cert_file)?, key_file.display());
    if base::text::read(key_file)?.contains("ENCRYPTED") {
        let error = Error::input(format!("the key in {place} has a passphrase"));
        return Err(error.fix("write a copy without one: openssl pkey -in KEY -out COPY"));
    }
    let key =
        pem::<PrivateKeyDer>(key_file).map_err(|error| error.fix("name the private key in `key_file`"))?.remove(0);
    let key = tls_provider().key_provider.load_private_key(key);
    let key = CertifiedKey::new(chain, key.map_err(|cause| Error::input(format!("{place}: {cause}")))?);
    // Any other error is about a certificate of version 1, which rustls cannot read and servers take.
    if key.keys_match() == Err(rustls::InconsistentKeys::KeyMismatch.into()) {
        return Err(Error::input(format!("the key in {place} is not that of {}", cert_file.display())));
    }
    Ok(Arc::new(key))
}

impl ResolvesClientCert for Resolver {
    fn resolve(&self, _issuers: &[&[u8]], _schemes: &[SignatureScheme]) -> Option<Arc<CertifiedKey>> {
        self.was_asked.store(true, Ordering::Relaxed);
        self.key.clone()
    }

    fn has_certs(&self) -> bool {
        self.key.is_some()
    }
}
