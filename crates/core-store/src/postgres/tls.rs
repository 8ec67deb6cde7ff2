//! Gives `sslmode`, `sslrootcert`, `sslcert` and `sslkey` the meaning that they have in libpq.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{self, WebPkiSupportedAlgorithms};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme,
};
use tokio_postgres::config::SslMode;
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::{Error, Result};

const MAX_PEM_BYTES: u64 = 16 << 20;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Mode {
    Disable,
    Allow,
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

#[derive(Debug, PartialEq)]
pub(super) enum Roots {
    None,
    File(PathBuf),
    System,
}

/// The files of a client certificate.
pub(super) struct Identity {
    pub(super) certificate: PathBuf,
    pub(super) key: PathBuf,
}

impl Identity {
    fn load(&self, provider: &crypto::CryptoProvider) -> Result<SingleCertAndKey> {
        let key = PrivateKeyDer::from_pem_slice(read_pem("sslkey", &self.key)?.as_bytes()).ok();
        let key = key.and_then(|key| provider.key_provider.load_private_key(key).ok());
        let key = key.ok_or_else(|| {
            Error::invalid(
                "sslkey",
                "it must be an RSA, ECDSA or Ed25519 key in PEM, not encrypted",
            )
        })?;
        let chain = read_certificates("sslcert", &self.certificate)?;
        // Only the server checks it: rustls cannot read the version 1 certificates that
        // PostgreSQL's own recipe makes.
        Ok(CertifiedKey::new(chain, key).into())
    }
}

impl Mode {
    pub(super) fn choose(name: Option<&str>, roots: &Roots) -> Result<Self> {
        let invalid = |reason| Err(Error::invalid("sslmode", reason));
        match (name.map(str::to_ascii_lowercase).as_deref(), roots) {
            (None | Some("verify-full"), Roots::System) => Ok(Self::VerifyFull),
            // Anyone can get a certificate from a public authority, so only the name proves much.
            (_, Roots::System) => invalid("sslrootcert=system needs verify-full"),
            (Some("verify-ca" | "verify-full"), Roots::None) => {
                invalid("verifying needs sslrootcert or PGSSLROOTCERT: a PEM file, or system")
            }
            (Some("disable"), _) => Ok(Self::Disable),
            (Some("allow"), _) => Ok(Self::Allow),
            (None | Some("prefer"), _) => Ok(Self::Prefer),
            (Some("require"), _) => Ok(Self::Require),
            (Some("verify-ca"), _) => Ok(Self::VerifyCa),
            (Some("verify-full"), _) => Ok(Self::VerifyFull),
            _ => invalid("use disable, allow, prefer, require, verify-ca or verify-full"),
        }
    }

    /// What to ask of the driver, until one attempt succeeds.
    pub(super) fn attempts(self) -> &'static [SslMode] {
        match self {
            Self::Disable => &[SslMode::Disable],
            Self::Allow => &[SslMode::Disable, SslMode::Prefer],
            Self::Prefer => &[SslMode::Prefer, SslMode::Disable],
            Self::Require | Self::VerifyCa | Self::VerifyFull => &[SslMode::Require],
        }
    }
}

pub(super) fn connector(
    mode: Mode,
    roots: &Roots,
    identity: Option<&Identity>,
) -> Result<MakeRustlsConnect> {
    #[allow(
        deprecated,
        reason = "ring lacks post-quantum key exchange, but is far lighter to build"
    )]
    let provider = Arc::new(crypto::ring::default_provider());
    let verifier = Verifier {
        trusted: if mode == Mode::Disable { None } else { Trusted::load(roots)? },
        checks_name: mode == Mode::VerifyFull,
        algorithms: provider.signature_verification_algorithms,
    };
    let identity = identity.filter(|_| mode != Mode::Disable);
    let identity = identity.map(|identity| identity.load(&provider)).transpose()?;
    let builder = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .map_err(|error| Error::invalid("TLS settings", error))?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier));
    Ok(MakeRustlsConnect::new(match identity {
        Some(identity) => builder.with_client_cert_resolver(Arc::new(identity)),
        None => builder.with_no_client_auth(),
    }))
}

/// The path is not quoted, since a mistyped address can run it together with the password.
fn read_pem(parameter: &'static str, path: &Path) -> Result<String> {
    let unreadable = |error| Error::invalid(parameter, format!("the file cannot be read: {error}"));
    let metadata = path.metadata().map_err(unreadable)?;
    if !metadata.is_file() || metadata.len() > MAX_PEM_BYTES {
        return Err(Error::invalid(parameter, "it must be a file of at most 16 MiB"));
    }
    Ok(crate::decode_text(&std::fs::read(path).map_err(unreadable)?))
}

fn read_certificates(parameter: &'static str, path: &Path) -> Result<Vec<CertificateDer<'static>>> {
    let pem = read_pem(parameter, path)?;
    match CertificateDer::pem_slice_iter(pem.as_bytes()).collect::<Result<Vec<_>, _>>() {
        Ok(certificates) if !certificates.is_empty() => Ok(certificates),
        _ => Err(Error::invalid(parameter, "it holds no certificate in PEM form")),
    }
}

#[derive(Debug)]
struct Trusted {
    certificates: Vec<CertificateDer<'static>>,
    anchors: RootCertStore,
}

impl Trusted {
    fn load(roots: &Roots) -> Result<Option<Self>> {
        let invalid = |reason: &str| Error::invalid("sslrootcert", reason);
        let certificates = match roots {
            Roots::None => return Ok(None),
            Roots::System => rustls_native_certs::load_native_certs().certs,
            Roots::File(path) => read_certificates("sslrootcert", path)?,
        };
        let mut anchors = RootCertStore::empty();
        anchors.add_parsable_certificates(certificates.iter().cloned());
        if anchors.is_empty() {
            return Err(invalid("it holds no certificate; give the authority's, in PEM form"));
        }
        Ok(Some(Self { certificates, anchors }))
    }
}

/// Checks the chain whenever there are roots, and the name only if asked.
#[derive(Debug)]
struct Verifier {
    trusted: Option<Trusted>,
    checks_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let Some(trusted) = &self.trusted else { return Ok(ServerCertVerified::assertion()) };
        let parsed = ParsedCertificate::try_from(certificate)?;
        let (anchors, algorithms) = (&trusted.anchors, self.algorithms.all);
        match verify_server_cert_signed_by_trust_anchor(
            &parsed,
            anchors,
            intermediates,
            now,
            algorithms,
        ) {
            // libpq lets a self-signed server be its own root. rustls refuses an authority as a
            // server with this error, after it has checked the dates.
            Err(rustls::Error::InvalidCertificate(CertificateError::Other(_)))
                if trusted.certificates.iter().any(|root| root == certificate) => {}
            verdict => verdict?,
        }
        if self.checks_name {
            verify_server_name(&parsed, name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls12_signature(message, certificate, signed, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls13_signature(message, certificate, signed, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
