//! Runs the `helm` program, against the same cluster and as the same user as helmdrift.

use std::ffi::OsString;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail};
use serde_json::json;
use tempfile::NamedTempFile;
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

use super::MemoryDriver;
use crate::cluster::{Api, Cluster, Relay};
use crate::log;

/// What Helm wrote to stderr when it failed.
#[derive(Debug, thiserror::Error)]
#[error("helm failed: {0}")]
pub(super) struct Failure(pub String);

pub struct Helm {
    program: OsString,
    directory: Option<PathBuf>,
    environment: Vec<(OsString, OsString)>,
    keeps_stderr: bool,
    /// With the namespace for its kubeconfig.
    relay: Option<(Relay, String)>,
}

impl Helm {
    /// For commands that need no cluster.
    pub fn offline(namespace: Option<&str>) -> Helm {
        let program = std::env::var_os("HELM_BIN").filter(|name| !name.is_empty()).unwrap_or_else(|| "helm".into());
        // Helm may run in another directory.
        let is_path = Path::new(&program).components().count() > 1;
        let program = std::path::absolute(&program).ok().filter(|_| is_path).map_or(program, Into::into);
        let environment = Vec::from_iter(namespace.map(|namespace| ("HELM_NAMESPACE".into(), namespace.into())));
        Helm { program, directory: None, environment, keeps_stderr: false, relay: None }
    }

    /// Helm reads the cluster through a relay, so it has the same server, identity and timeouts.
    pub fn connected(cluster: &Cluster, namespace: &str) -> Result<Helm> {
        let mut helm = Helm::offline(Some(namespace));
        let overrides =
            std::env::vars_os().map(|(name, _)| name).filter(|name| name.as_encoded_bytes().starts_with(b"HELM_KUBE"));
        helm.environment.extend(overrides.map(|name| (name, OsString::new())));
        Ok(Helm { relay: Some((Relay::new(cluster)?, namespace.into())), ..helm })
    }

    /// `None` keeps the usual one.
    pub fn with_program(self, program: Option<PathBuf>) -> Helm {
        Helm { program: program.map_or(self.program, Into::into), ..self }
    }

    pub fn in_directory(self, directory: PathBuf) -> Helm {
        Helm { directory: Some(directory), ..self }
    }

    /// Trades memory for about a fifth of the CPU time of a small render, which goes to Go's garbage collector.
    pub fn with_lazy_garbage_collection(mut self) -> Helm {
        if std::env::var_os("GOGC").is_none() && std::env::var_os("GOMEMLIMIT").is_none() {
            self.environment.extend([("GOGC".into(), "400".into()), ("GOMEMLIMIT".into(), "256MiB".into())]);
        }
        self
    }

    /// What it prints to stderr then follows its output.
    pub(super) fn with_stderr(self) -> Helm {
        Helm { keeps_stderr: true, ..self }
    }

    pub fn program(&self) -> &Path {
        self.program.as_ref()
    }

    /// The list of folders in which Helm looks for plugins.
    pub async fn plugins_path(&self) -> Result<OsString> {
        if let Some(path) = std::env::var_os("HELM_PLUGINS") {
            return Ok(path);
        }
        let output = self.run(&["env".into(), "HELM_PLUGINS".into()], &[], None).await?;
        Ok(String::from_utf8_lossy(&output).trim_end().into())
    }

    /// From now on, templates find these kinds in `.Capabilities` too.
    pub fn add_apis(&mut self, apis: Vec<Arc<Api>>) {
        if let Some((relay, _)) = &mut self.relay {
            relay.added_apis.extend(apis);
        }
    }

    pub(super) async fn run(
        &self,
        arguments: &[String],
        stdin: &[u8],
        history: Option<&MemoryDriver>,
    ) -> Result<Vec<u8>> {
        let Some((relay, namespace)) = &self.relay else { return self.spawn(arguments, stdin, history, None).await };
        let (url, server) = relay.listen().await.context("cannot listen on loopback for helm's requests")?;
        let folder = tempfile::tempdir().context("cannot write a kubeconfig for helm")?;
        let kubeconfig =
            write_kubeconfig(folder.path(), &url, namespace).context("cannot write a kubeconfig for helm")?;
        tokio::select! {
            output = self.spawn(arguments, stdin, history, Some(kubeconfig.path())) => output,
            error = server => Err(anyhow!(error).context("helm could not read the cluster")),
        }
    }

    async fn spawn(
        &self,
        arguments: &[String],
        stdin: &[u8],
        history: Option<&MemoryDriver>,
        kubeconfig: Option<&Path>,
    ) -> Result<Vec<u8>> {
        let name = self.program.display();
        // A wrapper in `HELM_BIN` may expect the verb first.
        let (verb, arguments) = arguments.split_at(1);
        let mut command = Command::new(&self.program);
        command.args(verb);
        if let Some(directory) = &self.directory {
            command.current_dir(directory);
        }
        if let Some(kubeconfig) = kubeconfig {
            // The variable is for Helm's plugins. It is a list, and so cannot hold every path.
            command.arg("--kubeconfig").arg(kubeconfig).env("KUBECONFIG", kubeconfig);
            // The discovery cache is named after the URL, which is new each time and must not stay on disk.
            command.env("KUBECACHEDIR", kubeconfig.with_file_name("cache"));
        }
        let mut child = command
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
        let output = log::process(format!("{name} {}", verb[0]), child.wait_with_output());
        let (_, output) = tokio::join!(async move { pipe.write_all(stdin).await }, output);
        let output = output.with_context(|| format!("cannot read from {name}"))?;
        if output.status.success() {
            return Ok(if self.keeps_stderr { [output.stdout, output.stderr].concat() } else { output.stdout });
        }
        let stderr = String::from_utf8_lossy(&output.stderr);
        let message = stderr.split_once("Error: ").map_or(&*stderr, |(_warnings, error)| error).trim();
        if message.contains("unknown flag: --take-ownership") || message.contains("for \"--dry-run\" flag") {
            bail!("{name} is too old: helmdrift needs Helm 3.17 or later");
        }
        Err(Failure(if message.is_empty() { output.status.to_string() } else { message.to_owned() }).into())
    }
}

fn write_kubeconfig(folder: &Path, server: &str, namespace: &str) -> io::Result<NamedTempFile> {
    let config = json!({
        "apiVersion": "v1", "kind": "Config", "current-context": "helmdrift",
        "contexts": [{"name": "helmdrift", "context": {"cluster": "helmdrift", "namespace": namespace}}],
        "clusters": [{"name": "helmdrift", "cluster": {"server": server}}],
    });
    let file = NamedTempFile::new_in(folder)?;
    std::fs::write(&file, config.to_string())?;
    Ok(file)
}
