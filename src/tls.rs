//! Which servers a TLS client trusts.

use std::path::Path;
use std::sync::Arc;

use base::error::{Error, Result};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{WantsClientCert, verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{ClientConfig, ConfigBuilder, DigitallySignedStruct, RootCertStore, SignatureScheme};

pub fn tls_provider() -> rustls::crypto::CryptoProvider {
    #[allow(deprecated, reason = "ring lacks only post-quantum algorithms, and it builds without cmake")]
    rustls::crypto::ring::default_provider()
}

/// What is checked of the server's certificate.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Check {
    Nothing,
    /// That the server holds its key, which channel binding rests on.
    Key,
    Issuer,
    IssuerAndName,
}

pub fn pem<T: PemObject>(path: &Path) -> Result<Vec<T>> {
    let found: Result<Vec<_>, _> = T::pem_slice_iter(base::text::read(path)?.as_bytes()).collect();
    let lacking = || Error::input(format!("{} holds no PEM certificate or key", path.display()));
    found.ok().filter(|found| !found.is_empty()).ok_or_else(lacking)
}

/// The start of a TLS client that trusts these certificates, and no others.
pub fn trusting(
    trusted: Vec<CertificateDer<'static>>,
    check: Check,
) -> Result<ConfigBuilder<ClientConfig, WantsClientCert>> {
    let provider = Arc::new(tls_provider());
    let builder = ClientConfig::builder_with_provider(provider.clone()).with_safe_default_protocol_versions();
    let builder = builder.map_err(|cause| Error::unusable(format!("cannot set up TLS: {cause}")))?;
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(trusted.iter().cloned());
    let algorithms = provider.signature_verification_algorithms;
    let verifier = Verifier { check, trusted, roots, algorithms };
    Ok(builder.dangerous().with_custom_certificate_verifier(Arc::new(verifier)))
}

/// Whether TLS itself failed, as against the connection under it.
pub fn is_tls_error(error: &(dyn std::error::Error + 'static)) -> bool {
    // An I/O error does not give what it wraps as its source.
    let inner = error.downcast_ref::<std::io::Error>().and_then(|error| Some(error.get_ref()? as _));
    error.is::<rustls::Error>() || inner.or(error.source()).is_some_and(is_tls_error)
}

#[derive(Debug)]
struct Verifier {
    check: Check,
    trusted: Vec<CertificateDer<'static>>,
    roots: RootCertStore,
    algorithms: WebPkiSupportedAlgorithms,
}

type Signature = Result<HandshakeSignatureValid, rustls::Error>;

impl Verifier {
    /// `openssl x509 -req` makes certificates of version 1, which rustls cannot read and `sslmode=require` takes.
    fn if_checked(&self, certificate: &CertificateDer, signature: Signature) -> Signature {
        let is_excused = self.check == Check::Nothing && ParsedCertificate::try_from(certificate).is_err();
        if is_excused { Ok(HandshakeSignatureValid::assertion()) } else { signature }
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        own: &CertificateDer,
        issuers: &[CertificateDer],
        name: &ServerName,
        _stapled: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if self.check >= Check::Issuer {
            let parsed = ParsedCertificate::try_from(own)?;
            // A self-signed certificate is its own root, which a chain cannot express.
            if !self.trusted.contains(own) {
                verify_server_cert_signed_by_trust_anchor(&parsed, &self.roots, issuers, now, self.algorithms.all)?;
            }
            if self.check == Check::IssuerAndName {
                verify_server_name(&parsed, name)?;
            }
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Signature {
        self.if_checked(certificate, verify_tls12_signature(message, certificate, signed, &self.algorithms))
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Signature {
        self.if_checked(certificate, verify_tls13_signature(message, certificate, signed, &self.algorithms))
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
