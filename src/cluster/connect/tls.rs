//! TLS settings that accept the certificates which kubectl accepts.

use std::sync::Arc;

use anyhow::{Context, Result};
use kube::Config;
use kube::client::ConfigExt;
use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};

use super::credentials::Identity;

pub fn client_config(config: &Config, identity: Option<Identity>) -> Result<ClientConfig> {
    // Without a user, kube neither runs the exec plugin nor refuses an X.509 v1 certificate.
    let mut anonymous = config.clone();
    anonymous.auth_info = Default::default();
    let mut tls = anonymous.rustls_client_config().context("cannot use the cluster's certificate authority")?;
    if let Some(roots) = config.root_cert.clone().filter(|_| !config.accept_invalid_certs) {
        let mut store = RootCertStore::empty();
        store.add_parsable_certificates(roots.iter().map(|der| der.as_slice().into()));
        let chains = WebPkiServerVerifier::builder_with_provider(store.into(), tls.crypto_provider().clone()).build();
        let chains = chains.context("the cluster's certificate authority holds no certificate")?;
        tls.dangerous().set_certificate_verifier(Arc::new(RootOrChain { roots, chains }));
    }
    if let Some(Identity { certificate, key }) = identity {
        let chain: Vec<_> = CertificateDer::pem_slice_iter(&certificate).map_while(Result::ok).collect();
        chain.first().context("the client certificate is not PEM")?;
        let key = PrivateKeyDer::from_pem_slice(&key).ok().context("the client key is not an unencrypted PEM key")?;
        let key = tls.crypto_provider().key_provider.load_private_key(key).context("cannot use the client key")?;
        tls.client_auth_cert_resolver = Arc::new(SingleCertAndKey::from(CertifiedKey::new(chain, key)));
    }
    Ok(tls)
}

/// As in Go, a server may present the very certificate that the kubeconfig trusts, although that is marked as a CA.
#[derive(Debug)]
struct RootOrChain {
    roots: Vec<Vec<u8>>,
    chains: Arc<WebPkiServerVerifier>,
}

impl ServerCertVerifier for RootOrChain {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer,
        intermediates: &[CertificateDer],
        name: &ServerName,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        match self.chains.verify_server_cert(leaf, intermediates, name, ocsp, now) {
            // Dates are checked first, and have errors of their own.
            Err(Error::InvalidCertificate(CertificateError::Other(_)))
                if self.roots.iter().any(|root| root == &**leaf) =>
            {
                rustls::client::verify_server_name(&leaf.try_into()?, name).map(|()| ServerCertVerified::assertion())
            }
            verdict => verdict,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.chains.verify_tls12_signature(message, leaf, signed)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.chains.verify_tls13_signature(message, leaf, signed)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.chains.supported_verify_schemes()
    }
}
