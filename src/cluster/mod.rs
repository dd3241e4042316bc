//! The only module that talks to the cluster. It can read, and it can send dry runs: nothing else.

mod client;
mod connect;
mod discovery;
mod dry_run;
mod read;
mod relay;
mod sender;
mod status;
mod throttle;
mod watch;

pub use client::Cluster;
pub use connect::{Connection, Target};
pub use discovery::{Address, Api, GroupVersion};
pub use dry_run::{Answer, Verb, Write};
pub use read::{Metadata, Source};
pub use relay::{ReadOnlyContexts, Relay};
pub use status::{Error, FieldConflict, Reason, Status};
pub use watch::{Collection, Notice};
