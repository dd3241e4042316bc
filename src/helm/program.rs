//! Runs the `helm` program, against the same cluster and as the same user as helmdrift.

use std::ffi::OsString;
use std::io::{ErrorKind, Write};
use std::process::Stdio;

use anyhow::{Context, Result, anyhow, bail};
use tempfile::NamedTempFile;
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

use super::MemoryDriver;
use crate::cluster::Target;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Major {
    Three,
    Four,
}

/// What Helm wrote to stderr when it failed.
#[derive(Debug, thiserror::Error)]
#[error("helm failed: {0}")]
pub(super) struct Failure(pub String);

pub struct Helm {
    program: OsString,
    environment: Vec<(OsString, OsString)>,
    /// Deleted when this is dropped.
    kubeconfig: Option<NamedTempFile>,
}

impl Helm {
    /// For commands that need no cluster.
    pub fn offline(namespace: Option<&str>) -> Helm {
        let program = std::env::var_os("HELM_BIN").filter(|name| !name.is_empty()).unwrap_or_else(|| "helm".into());
        let environment = Vec::from_iter(namespace.map(|namespace| ("HELM_NAMESPACE".into(), namespace.into())));
        Helm { program, environment, kubeconfig: None }
    }

    /// Helm gets a kubeconfig of just this cluster and user. It lacks some of kubectl's flags, and it parses its
    /// kubeconfig again and again, which takes long where that has many contexts.
    pub fn connected(target: &Target, token: Option<String>) -> Result<Helm> {
        let mut file = NamedTempFile::new().context("cannot write a kubeconfig for helm")?;
        file.write_all(&serde_json::to_vec(&target.resolved)?)?;
        let mut helm = Helm::offline(Some(target.namespace()));
        let overrides =
            std::env::vars_os().map(|(name, _)| name).filter(|name| name.as_encoded_bytes().starts_with(b"HELM_KUBE"));
        helm.environment.extend(overrides.map(|name| (name, OsString::new())));
        helm.environment.push(("KUBECONFIG".into(), file.path().into()));
        // A token stays off the disk and off the command line.
        helm.environment.extend(token.map(|token| ("HELM_KUBETOKEN".into(), token.into())));
        Ok(Helm { kubeconfig: Some(file), ..helm })
    }

    /// 17 for Helm 3.17.
    pub async fn minor_of_three(&self) -> Option<u32> {
        let version = self.run(&["version".into(), "--short".into()], &[], None).await.ok()?;
        str::from_utf8(&version).ok()?.strip_prefix("v3.")?.split('.').next()?.parse().ok()
    }

    pub(super) async fn run(
        &self,
        arguments: &[String],
        stdin: &[u8],
        history: Option<&MemoryDriver>,
    ) -> Result<Vec<u8>> {
        let name = self.program.display();
        // A wrapper in `HELM_BIN` may expect the verb first.
        let (verb, arguments) = arguments.split_at(1);
        let mut child = Command::new(&self.program)
            .args(verb)
            // The variable is for Helm's plugins. It is a list, and so cannot hold every path.
            .args(self.kubeconfig.iter().flat_map(|file| ["--kubeconfig".as_ref(), file.path()]))
            .args(arguments)
            .envs(history.into_iter().flat_map(MemoryDriver::environment))
            .envs(self.environment.iter().map(|(name, value)| (name, value)))
            // Debug output prints values and Secrets.
            .env_remove("HELM_DEBUG")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .kill_on_drop(true)
            .spawn()
            .map_err(|error| match error.kind() {
                ErrorKind::NotFound => {
                    anyhow!("cannot find {name}: put Helm 3.17 or later on PATH, or name it in HELM_BIN")
                }
                _ => anyhow!("cannot run {name}: {error}"),
            })?;
        let mut pipe = child.stdin.take().expect("stdin is piped");
        // A write fails only if Helm has ended early, and then its status tells why.
        let (_, output) = tokio::join!(async move { pipe.write_all(stdin).await }, child.wait_with_output());
        let output = output.with_context(|| format!("cannot read from {name}"))?;
        if output.status.success() {
            return Ok(output.stdout);
        }
        let stderr = String::from_utf8_lossy(&output.stderr);
        let message = stderr.split_once("Error: ").map_or(&*stderr, |(_warnings, error)| error).trim();
        if message.contains("unknown flag: --take-ownership") || message.contains("for \"--dry-run\" flag") {
            bail!("{name} is too old: helmdrift needs Helm 3.17 or later");
        }
        Err(Failure(if message.is_empty() { output.status.to_string() } else { message.to_owned() }).into())
    }
}
