//! Runs the `helm` program, against the same cluster and as the same user as helmdrift.

use std::ffi::OsString;
use std::io::{ErrorKind, Write};
use std::process::Stdio;

use anyhow::{Context, Result, anyhow, bail};
use tempfile::NamedTempFile;
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

use crate::cluster::{Connection, Target};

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
    environment: Vec<(&'static str, OsString)>,
    /// Deleted when this is dropped.
    _kubeconfig: Option<NamedTempFile>,
}

impl Helm {
    /// For commands that need no cluster.
    pub fn offline(namespace: Option<&str>) -> Helm {
        let program = std::env::var_os("HELM_BIN").filter(|name| !name.is_empty()).unwrap_or_else(|| "helm".into());
        let environment = namespace.map(|namespace| ("HELM_NAMESPACE", namespace.into())).into_iter().collect();
        Helm { program, environment, _kubeconfig: None }
    }

    /// Settings go by the environment, where other users of the machine cannot read a token.
    pub fn connected(flags: &Connection, target: &Target, issued_token: Option<String>) -> Result<Helm> {
        let mut helm = Helm::offline(Some(target.namespace()));
        let mut flags = Connection { context: target.context.clone(), ..flags.clone() };
        let beyond_helm =
            [&flags.cluster, &flags.user, &flags.client_certificate, &flags.client_key, &flags.impersonate_uid];
        if beyond_helm.iter().any(|flag| flag.is_some())
            || flags.impersonate_groups.iter().any(|group| group.contains(','))
        {
            let mut file = NamedTempFile::new().context("cannot write a kubeconfig for helm")?;
            file.write_all(&serde_json::to_vec(&target.resolved)?)?;
            flags = Connection { kubeconfig: Some(file.path().to_owned()), ..Connection::default() };
            helm._kubeconfig = Some(file);
        }
        let settings = [
            ("HELM_KUBECONTEXT", flags.context),
            ("HELM_KUBEAPISERVER", flags.server),
            ("HELM_KUBETOKEN", flags.token.or(issued_token)),
            ("HELM_KUBECAFILE", flags.certificate_authority),
            ("HELM_KUBETLS_SERVER_NAME", flags.tls_server_name),
            ("HELM_KUBEINSECURE_SKIP_TLS_VERIFY", Some(flags.insecure.to_string())),
            ("HELM_KUBEASUSER", flags.impersonate),
            ("HELM_KUBEASGROUPS", Some(flags.impersonate_groups.join(","))),
        ];
        helm.environment.extend(settings.map(|(name, value)| (name, value.unwrap_or_default().into())));
        helm.environment.extend(flags.kubeconfig.map(|path| ("KUBECONFIG", path.into())));
        Ok(helm)
    }

    /// Helm 4 where there is no `helm` to ask.
    pub async fn major(&self) -> Major {
        let version = self.run(&["version".into(), "--short".into()], &[]).await;
        if version.is_ok_and(|text| text.starts_with(b"v3.")) { Major::Three } else { Major::Four }
    }

    pub(super) async fn run(&self, arguments: &[String], stdin: &[u8]) -> Result<Vec<u8>> {
        let name = self.program.display();
        let mut child = Command::new(&self.program)
            .args(arguments)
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
