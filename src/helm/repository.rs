//! Has Helm fetch charts into archives, without touching the user's own list of repositories.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::{Value, json};
use tempfile::{NamedTempFile, TempDir};

use super::Helm;

/// What it takes to read a repository. Only the user name ever appears on a command line.
#[derive(Default)]
pub struct Access {
    /// A user name and a password.
    pub login: Option<(String, String)>,
    /// The `auths` of a Docker config. Without it, the user's `helm registry login` counts.
    pub registry_auths: Option<Value>,
    /// `ca-file`, `cert-file` or `key-file`, with the file's content.
    pub tls_files: Vec<(&'static str, String)>,
    /// The login also goes to other hosts that the index names.
    pub passes_credentials: bool,
    pub is_plain_http: bool,
}

pub struct Repository {
    /// What comes before a chart's name in `helm pull`.
    prefix: String,
    flags: Vec<String>,
    _files: Vec<NamedTempFile>,
    _folder: TempDir,
}

/// A packed chart, which is deleted when this is dropped.
pub struct Archive {
    pub path: PathBuf,
    /// Of its OCI manifest, without `sha256:`.
    pub digest: Option<String>,
    _folder: TempDir,
}

impl Repository {
    /// Downloads the index, unless the URL starts with `oci://`.
    pub async fn open(url: &str, access: Access) -> Result<Repository> {
        let folder = tempfile::tempdir()?;
        let (mut flags, mut files) = (Vec::new(), Vec::new());
        let registry_config =
            access.registry_auths.map(|auths| ("registry-config", json!({"auths": auths}).to_string()));
        for (flag, content) in access.tls_files.into_iter().chain(registry_config) {
            let file = NamedTempFile::new_in(&folder)?;
            fs::write(&file, content)?;
            flags.push(format!("--{flag}={}", file.path().display()));
            files.push(file);
        }
        if url.starts_with("oci://") {
            flags.push(format!("--plain-http={}", access.is_plain_http));
            return Ok(Repository { prefix: url.trim_end_matches('/').into(), flags, _files: files, _folder: folder });
        }
        flags.push(format!("--repository-config={}", folder.path().join("repositories.yaml").display()));
        flags.push(format!("--repository-cache={}", folder.path().display()));
        let mut add = [vec!["repo".into(), "add".into()], flags.clone()].concat();
        let (username, password) = access.login.unwrap_or_default();
        if !password.is_empty() {
            add.extend([format!("--username={username}"), "--password-stdin".into()]);
        }
        if access.passes_credentials {
            add.push("--pass-credentials".into());
        }
        add.extend(["--".into(), "source".into(), url.into()]);
        Helm::offline(None).run(&add, password.as_bytes(), None).await?;
        Ok(Repository { prefix: "source".into(), flags, _files: files, _folder: folder })
    }

    /// `suffix` follows the repository, as in `/CHART`, `:TAG` or `@DIGEST`. `version` may be a range.
    pub async fn pull(&self, suffix: &str, version: Option<&str>) -> Result<Archive> {
        let mut flags = self.flags.clone();
        flags.extend(version.map(|version| format!("--version={version}")));
        Archive::made_by("pull", flags, format!("{}{suffix}", self.prefix)).await
    }
}

impl Archive {
    pub async fn of_folder(chart: &Path) -> Result<Archive> {
        Archive::made_by("package", Vec::new(), chart.display().to_string()).await
    }

    pub fn copy_of(archive: &Path) -> Result<Archive> {
        let folder = tempfile::tempdir()?;
        let path = folder.path().join("chart.tgz");
        fs::copy(archive, &path)?;
        Ok(Archive { path, digest: None, _folder: folder })
    }

    async fn made_by(verb: &str, flags: Vec<String>, chart: String) -> Result<Archive> {
        let folder = tempfile::tempdir()?;
        let destination = format!("--destination={}", folder.path().display());
        let arguments = [vec![verb.into(), destination], flags, vec!["--".into(), chart]].concat();
        // Which of the two streams names the digest depends on Helm's version.
        let output = Helm::offline(None).with_stderr().run(&arguments, &[], None).await?;
        let output = String::from_utf8_lossy(&output);
        let digest = output.lines().find_map(|line| line.strip_prefix("Digest: sha256:")).map(str::to_owned);
        let path = fs::read_dir(&folder)?.next().context("helm wrote no chart")??.path();
        Ok(Archive { path, digest, _folder: folder })
    }
}
