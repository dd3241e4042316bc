//! Connects to the cluster the way kubectl does.
//!
//! This builds its own client instead of using `kube::Client`, whose defaults differ from kubectl's:
//!
//! - It speaks only HTTP/1.1, so every parallel dry run would open a connection of its own.
//! - It runs an exec plugin three times at start, and lets it read stdin, which holds the piped manifests.
//! - It falls back to the pod's own cluster after any mistake in the kubeconfig.
//! - It refuses a kubeconfig for a fault in an entry that is not in use, and knows nothing of kuberc.
//! - It reads `NO_PROXY` by stricter rules than Go does, and refuses X.509 v1 client certificates.
//! - It retries for minutes, has no read timeout, and drops the server's `Warning` headers.

pub(super) mod credentials;
mod files;
mod kubeconfig;
mod kuberc;
mod plugin;
pub(super) mod proxy;
pub(super) mod tls;
pub(super) mod transport;

pub use kubeconfig::{Connection, Target};
