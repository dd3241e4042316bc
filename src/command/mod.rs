//! Runs a command from its settings to its exit status.

mod check;
mod clusters;
mod complete;
mod helm_diff;
mod helmfile;
mod pipe;
mod rbac;
mod session;
mod shutdown;
mod terminal;
mod upgrade;
mod watch;

use std::ffi::OsString;

use anyhow::Result;

use self::shutdown::Shutdown;
use crate::cli::{self, Task};
use crate::source::helmfile::recorder;

/// Returns the exit status. The caller must then end the process, as a thread may still be waiting on stdin.
pub fn run(mut arguments: Vec<OsString>) -> u8 {
    if let Some(settings) = recorder::settings(&arguments) {
        return recorder::run(settings, &arguments).unwrap_or_else(|error| {
            terminal::print_error(&format!("{error:#}"));
            1
        });
    }
    let mode = arguments.get(1).and_then(|word| word.to_str()).unwrap_or_default().to_owned();
    // To helm-diff's callers, 2 means "changed".
    let failure = if mode == cli::helm_diff::MODE { 1 } else { 2 };
    let _shutdown = match Shutdown::prepare() {
        Ok(shutdown) => shutdown,
        Err(error) => {
            terminal::print_error(&format!("cannot listen for signals: {error}"));
            return failure;
        }
    };
    std::panic::set_hook(Box::new(move |panic| {
        // The message is left out, as it could quote a Secret.
        terminal::print_error(&format!(
            "internal error at {}; please report it",
            panic.location().map(ToString::to_string).unwrap_or_default()
        ));
        shutdown::exit(failure);
    }));
    let result = match mode.as_str() {
        complete::MODE => block_on(complete::run(arguments.split_off(2))),
        cli::helm_diff::MANIFEST_MODE => terminal::print(&cli::helm_diff::manifest()).map(|()| 0),
        cli::helm_diff::MODE => {
            cli::helm_diff::parse(arguments.split_off(1)).and_then(|settings| block_on(helm_diff::run(settings)))
        }
        _ => cli::parse(arguments).and_then(|task| match task {
            Task::Check(settings) => block_on(check::run(*settings)),
            Task::Watch(settings) => block_on(watch::run(*settings)),
            Task::Rbac(account, connection) => block_on(rbac::run(account, *connection)),
            Task::Version => terminal::print(&cli::command().render_version()).map(|()| 0),
        }),
    };
    result.unwrap_or_else(|error| match error.downcast::<clap::Error>() {
        Ok(usage) => {
            let _ = usage.print();
            if usage.use_stderr() { failure } else { 0 }
        }
        Err(error) => {
            terminal::print_error(&format!("{error:#}"));
            failure
        }
    })
}

/// On a signal the work is dropped, which also ends a running `helm`.
fn block_on(work: impl Future<Output = Result<u8>>) -> Result<u8> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let status = runtime.block_on(async {
        tokio::select! {
            biased;
            status = shutdown::signal()? => Ok(status),
            status = work => status,
        }
    });
    runtime.shutdown_background();
    status
}
