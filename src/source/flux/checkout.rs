//! The local folders that stand for GitRepositories.

use std::path::{Path, PathBuf};
use std::process::Stdio;

use anyhow::{Context, Result, ensure};
use tokio::process::Command;

use crate::log;

/// Each `--checkout`, which is `FOLDER` or `NAME=FOLDER`.
#[derive(Clone, Debug, Default)]
pub struct Checkouts(pub Vec<String>);

impl Checkouts {
    /// Without a flag, the checkout that holds the current folder.
    pub(super) fn root_of(&self, source: &str) -> Result<PathBuf> {
        let named = self.0.iter().rev().find_map(|flag| flag.strip_prefix(source)?.strip_prefix('='));
        if let Some(folder) = named.or(self.0.iter().map(String::as_str).rfind(|flag| !flag.contains('='))) {
            return Path::new(folder).canonicalize().with_context(|| format!("cannot open the checkout {folder}"));
        }
        let current = Path::new(".").canonicalize().context("cannot open the current folder")?;
        Ok(current.ancestors().find(|folder| folder.join(".git").exists()).unwrap_or(&current).to_owned())
    }
}

/// `None` where there is no such file or folder. The input must not lead out of the checkout.
pub(super) fn within(root: &Path, path: &str) -> Result<Option<PathBuf>> {
    let Ok(found) = root.join(path.trim_start_matches('/')).canonicalize() else { return Ok(None) };
    ensure!(found.starts_with(root), "{path} is outside the checkout {}", root.display());
    Ok(Some(found))
}

pub(super) async fn commit(root: &Path) -> Result<String> {
    let output = Command::new("git").args(["rev-parse", "HEAD"]).current_dir(root).stdin(Stdio::null()).output();
    let output = log::process("git rev-parse", output).await.context("cannot run git")?;
    ensure!(output.status.success(), "the chart's version depends on the commit, and {} has none", root.display());
    Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}
