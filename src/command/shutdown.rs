//! Ends the process on a signal, whatever it is doing, and leaves no temporary files.

use std::io;
use std::path::PathBuf;
use std::sync::OnceLock;
use std::time::Duration;

/// How long the main thread has to stop by itself. It cannot while it is blocked, as in a write to a full pipe.
const GRACE_PERIOD: Duration = Duration::from_millis(500);

/// Holds every temporary file of the process, so that any thread can remove them all.
static TEMPORARY_FOLDER: OnceLock<PathBuf> = OnceLock::new();

/// Removes the temporary files when it is dropped.
pub struct Shutdown;

impl Shutdown {
    pub fn prepare() -> io::Result<Shutdown> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
        let signal = {
            let _context = runtime.enter();
            signal()?
        };
        std::thread::Builder::new().spawn(move || {
            let status = runtime.block_on(signal);
            std::thread::sleep(GRACE_PERIOD);
            exit(status)
        })?;

        let mut folder = tempfile::Builder::new();
        folder.prefix("helmdrift-");
        #[cfg(unix)]
        folder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        // Most commands need no temporary file, and must work on a read-only file system.
        if let Ok(folder) = folder.tempdir() {
            let _ = tempfile::env::override_temp_dir(TEMPORARY_FOLDER.get_or_init(|| folder.keep()));
        }
        Ok(Shutdown)
    }
}

impl Drop for Shutdown {
    fn drop(&mut self) {
        remove_temporary_files();
    }
}

pub fn exit(status: u8) -> ! {
    remove_temporary_files();
    std::process::exit(status.into())
}

fn remove_temporary_files() {
    if let Some(folder) = TEMPORARY_FOLDER.get() {
        let _ = std::fs::remove_dir_all(folder);
    }
}

/// Starts to listen at once. The result is the exit status that a shell gives for the signal.
#[cfg(unix)]
pub fn signal() -> io::Result<impl Future<Output = u8>> {
    use tokio::signal::unix::{SignalKind, signal};
    let mut hangup = signal(SignalKind::hangup())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    Ok(async move {
        tokio::select! {
            _ = hangup.recv() => 129,
            _ = interrupt.recv() => 130,
            _ = terminate.recv() => 143,
        }
    })
}

#[cfg(windows)]
pub fn signal() -> io::Result<impl Future<Output = u8>> {
    let mut interrupt = tokio::signal::windows::ctrl_c()?;
    Ok(async move {
        interrupt.recv().await;
        130
    })
}
