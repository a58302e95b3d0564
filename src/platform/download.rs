//! Downloading a file over HTTP. This is the only code that opens a network connection.
//!
//! It trusts the system's certificates, and honors `HTTPS_PROXY`, `NO_PROXY` and the other usual variables.

use std::io::Read;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use ureq::tls::{RootCerts, TlsConfig};

use crate::platform::limits::Limit;

/// How long a server may stay silent. A slow download has no limit as long as it moves.
const TIMEOUT: Duration = Duration::from_secs(30);
const CHUNK_BYTES: u64 = 256 << 10;

/// Returns the body at `url`, and reports the number of bytes received so far to `progress`.
pub fn get(url: &str, limit: Limit, mut progress: impl FnMut(u64)) -> Result<Vec<u8>> {
    #[expect(
        deprecated,
        reason = "ring has no post-quantum key exchange, which the download of a public file does not need"
    )]
    let provider = rustls::crypto::ring::default_provider();
    let tls = TlsConfig::builder()
        .root_certs(RootCerts::PlatformVerifier)
        .unversioned_rustls_crypto_provider(Arc::new(provider))
        .build();
    let agent = ureq::Agent::config_builder()
        .tls_config(tls)
        .user_agent(concat!("everywhere/", env!("CARGO_PKG_VERSION")))
        .timeout_connect(Some(TIMEOUT))
        .timeout_per_read(Some(TIMEOUT))
        .build()
        .new_agent();
    let mut body = limit.guard(agent.get(url).call()?.into_body().into_reader(), "the answer is");
    let mut bytes = Vec::new();
    while body.by_ref().take(CHUNK_BYTES).read_to_end(&mut bytes)? > 0 {
        progress(bytes.len() as u64);
    }
    Ok(bytes)
}
