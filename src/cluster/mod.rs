//! The only module that talks to the cluster. It can read, and it can send dry runs: nothing else.

mod client;
mod credentials;
mod discovery;
mod dry_run;
mod error;
mod kubeconfig;
mod live;
mod pace;
mod proxy;
mod read;
mod tls;
mod transport;

pub use client::Cluster;
pub use discovery::{Address, Api};
pub use dry_run::{Answer, Verb, Write};
pub use error::{Error, Refusal};
pub use kubeconfig::{Connection, Target};
pub use live::LiveObjects;
pub use read::{Metadata, Source};
