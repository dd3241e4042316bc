//! Results go to stdout, and everything else to stderr. A closed pipe ends quietly.

use std::io::{self, ErrorKind, Write};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use anstream::AutoStream;
use anyhow::{Context, Result};
use clap::ColorChoice;
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

use crate::log;
use crate::plan::Event;
use crate::report::printable;

/// A shorter run shows no progress bar.
const PROGRESS_DELAY: Duration = Duration::from_millis(700);

/// All clusters of a run share one bar.
static BAR: LazyLock<ProgressBar> = LazyLock::new(ProgressBar::hidden);
static USERS_OF_BAR: AtomicUsize = AtomicUsize::new(0);

pub fn has_color(choice: ColorChoice) -> bool {
    match choice {
        ColorChoice::Auto => AutoStream::choice(&io::stdout()) != anstream::ColorChoice::Never,
        choice => choice == ColorChoice::Always,
    }
}

pub fn print(text: &str) -> Result<()> {
    match AutoStream::always(io::stdout().lock()).write_all(text.as_bytes()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        result => result.context("cannot write the report"),
    }
}

/// For text that is already printable.
pub fn print_remarks(text: &str) {
    let _ = io::stderr().write_all(text.as_bytes());
}

pub fn print_error(message: &str) {
    print_remarks(&format!("error: {}\n", message.trim_end().lines().map(printable).collect::<Vec<_>>().join("\n")));
}

pub fn show_progress(event: Event) {
    match event {
        Event::Started { objects } => BAR.set_length(BAR.length().unwrap_or_default() + objects as u64),
        Event::ObjectChecked => BAR.inc(1),
    }
}

/// Shows the progress bar on a terminal if `work` takes long, unless the log is written there.
pub async fn with_progress<T>(work: impl Future<Output = T>) -> T {
    if log::is_on() {
        return work.await;
    }
    let bar = &*BAR;
    USERS_OF_BAR.fetch_add(1, Ordering::Relaxed);
    let show = async {
        tokio::time::sleep(PROGRESS_DELAY).await;
        bar.set_draw_target(ProgressDrawTarget::stderr());
        loop {
            let template = if bar.length().is_some() {
                "{spinner} Checking {bar:30} {pos}/{len}"
            } else {
                "{spinner} Rendering and reading"
            };
            bar.set_style(ProgressStyle::with_template(template).expect("the template is fixed"));
            bar.tick();
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    };
    let result = tokio::select! {
        result = work => result,
        never = show => never,
    };
    if USERS_OF_BAR.fetch_sub(1, Ordering::Relaxed) == 1 {
        bar.finish_and_clear();
        bar.set_draw_target(ProgressDrawTarget::hidden());
        bar.reset();
        bar.unset_length();
    }
    result
}
