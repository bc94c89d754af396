//! TLS for an upstream whose URL starts with `https://`.

use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::connect::HttpConnector;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, RootCertStore};

/// Certificates are read only if the upstream needs them.
pub(super) fn wrap(
    mut tcp: HttpConnector,
    is_https: bool,
) -> Result<HttpsConnector<HttpConnector>, String> {
    let roots = if is_https {
        roots()?
    } else {
        RootCertStore::empty()
    };
    // Rustls prefers aws-lc, which adds post-quantum key exchange and is far slower to build.
    #[allow(deprecated)]
    let provider = rustls::crypto::ring::default_provider();
    let tls = ClientConfig::builder_with_provider(provider.into())
        .with_safe_default_protocol_versions()
        .map_err(|error| error.to_string())?
        .with_root_certificates(roots)
        .with_no_client_auth();
    tcp.enforce_http(false);
    Ok(HttpsConnectorBuilder::new()
        .with_tls_config(tls)
        .https_or_http()
        .enable_http1()
        .wrap_connector(tcp))
}

fn roots() -> Result<RootCertStore, String> {
    let mut roots = RootCertStore::from_iter(webpki_roots::TLS_SERVER_ROOTS.iter().cloned());
    if let Some(path) = std::env::var_os("SSL_CERT_FILE").filter(|path| !path.is_empty()) {
        let more =
            CertificateDer::pem_file_iter(&path).and_then(Iterator::collect::<Result<Vec<_>, _>>);
        let more = more
            .map_err(|error| format!("cannot read SSL_CERT_FILE, {}: {error}", path.display()))?;
        roots.add_parsable_certificates(more);
    }
    Ok(roots)
}
