//! helmdrift says what a Helm upgrade will really do to a cluster, and what has drifted.
//!
//! This library is the inside of the `kubectl-helmdrift` program, and no stable interface.
//! `docs/architecture.md` has the map.

pub mod account;
pub mod cli;
pub mod cluster;
pub mod command;
pub mod diff;
pub mod findings;
pub mod helm;
mod log;
pub mod manifest;
pub mod patch;
pub mod plan;
pub mod report;
pub mod risk;
pub mod rules;
pub mod selector;
pub mod snapshot;
pub mod source;
mod task;
pub mod watch;
mod words;
