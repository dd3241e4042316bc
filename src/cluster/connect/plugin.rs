//! Runs a kubeconfig's exec plugin (`refreshCredsLocked` in client-go).

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::process::Stdio;

use anyhow::{Context, Result, anyhow, ensure};
use kube::config::{Cluster, ExecAuthCluster, ExecConfig, ExecInteractiveMode};
use serde_json::{Value, json};

use super::{files, kuberc};
use crate::log;

#[derive(Clone)]
pub struct Plugin {
    exec: ExecConfig,
    /// What the plugin is told with `provideClusterInfo`.
    cluster: Option<Value>,
    kuberc: Option<PathBuf>,
}

#[derive(Default)]
pub struct Issued {
    pub token: Option<String>,
    pub certificate: Option<String>,
    pub key: Option<String>,
}

impl Plugin {
    pub fn new(exec: ExecConfig, cluster: &Cluster, kuberc: Option<PathBuf>) -> Result<Plugin> {
        let mut info = None;
        if exec.provide_cluster_info {
            let info = info.insert(serde_json::to_value(ExecAuthCluster::try_from(cluster)?)?);
            if cluster.disable_compression == Some(true) {
                info["disable-compression"] = true.into();
            }
        }
        Ok(Plugin { exec, cluster: info, kuberc })
    }

    pub async fn run(&self) -> Result<Issued> {
        let exec = &self.exec;
        let command = exec.command.as_deref().context("the kubeconfig's exec plugin has no command")?;
        let name = Path::new(command).file_name().unwrap_or_default().display();
        let program = kuberc::permit(command, self.kuberc.as_deref())?;
        // Piped standard input holds the manifests, which the plugin must not read.
        let interactive = io::stdin().is_terminal() && exec.interactive_mode != Some(ExecInteractiveMode::Never);
        ensure!(
            interactive || exec.interactive_mode != Some(ExecInteractiveMode::Always),
            "the credential plugin {name} needs a terminal on standard input; give the manifests as a file, or as -f <(helm template ...)"
        );
        let mut info =
            json!({"apiVersion": exec.api_version, "kind": "ExecCredential", "spec": {"interactive": interactive}});
        if let Some(cluster) = &self.cluster {
            info["spec"]["cluster"] = cluster.clone();
        }
        let variables = exec
            .env
            .iter()
            .flatten()
            .filter_map(|variable| Some((variable.get("name")?, variable.get("value").map_or("", String::as_str))));
        let child = tokio::process::Command::new(program)
            .args(exec.args.iter().flatten())
            .envs(variables)
            .env("KUBERNETES_EXEC_INFO", info.to_string())
            .stdin(if interactive { Stdio::inherit() } else { Stdio::null() })
            .stdout(Stdio::piped())
            .kill_on_drop(true)
            .spawn();
        let hint = exec.install_hint.as_deref().unwrap_or_default();
        let child = child.map_err(|error| anyhow!("cannot run the credential plugin {name}: {error}\n{hint}"))?;
        let output = log::process(&name, child.wait_with_output()).await?;
        ensure!(output.status.success(), "the credential plugin {name} failed ({})", output.status);
        read_credential(&output.stdout).with_context(|| {
            format!("the credential plugin {name} did not print an ExecCredential with a token, or a certificate and its key")
        })
    }
}

fn read_credential(stdout: &[u8]) -> Option<Issued> {
    let credential = files::documents(stdout)?.into_iter().next()?;
    let field = |name: &str| credential["status"][name].as_str().filter(|text| !text.is_empty()).map(str::to_owned);
    let issued =
        Issued { token: field("token"), certificate: field("clientCertificateData"), key: field("clientKeyData") };
    let is_complete =
        issued.certificate.is_some() == issued.key.is_some() && (issued.token.is_some() || issued.key.is_some());
    is_complete.then_some(issued)
}
