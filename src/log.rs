//! The log of `-v`: a line on stderr for each request and each child process.
//!
//! It has no headers, bodies or arguments, since any of those may hold a secret.

use std::fmt::Display;
use std::io;
use std::process::Output;
use std::time::Instant;

use http::{Request, StatusCode};
use tracing::{Level, debug};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::{layer, time::uptime};
use tracing_subscriber::prelude::*;

/// The libraries' own events stay off, as they quote what is sent.
pub fn start() {
    let lines = layer().with_writer(io::stderr).with_timer(uptime()).with_target(false).with_level(false);
    let own_events = Targets::new().with_target(env!("CARGO_CRATE_NAME"), Level::DEBUG);
    tracing_subscriber::registry().with(lines).with(own_events).init();
}

pub fn is_on() -> bool {
    tracing::enabled!(Level::DEBUG)
}

pub fn connection(server: &str, started: Instant) {
    debug!("connected to {server} in {:.1?}", started.elapsed());
}

/// `status` is `None` where no answer came.
pub fn request<B>(server: &str, request: &Request<B>, status: Option<StatusCode>, sent: Instant) {
    let answer = status.as_ref().map_or("no answer", StatusCode::as_str);
    debug!("{} {server}{}: {answer} in {:.1?}", request.method(), request.uri(), sent.elapsed());
}

/// Awaits a child process. `name` is the program and at most its subcommand.
pub async fn process(name: impl Display, output: impl Future<Output = io::Result<Output>>) -> io::Result<Output> {
    let started = Instant::now();
    debug!("{name}: started");
    let output = output.await?;
    debug!("{name}: {} in {:.1?}", output.status, started.elapsed());
    Ok(output)
}
