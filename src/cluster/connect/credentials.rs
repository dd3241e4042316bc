//! Tokens and client certificates. An exec plugin runs once, and again only when the server refuses its token.

use std::io::{self, IsTerminal};
use std::path::Path;
use std::process::Stdio;

use anyhow::{Context, Result, anyhow, bail, ensure};
use base64::prelude::*;
use http::HeaderValue;
use kube::config::{AuthInfo, ExecConfig, ExecInteractiveMode};
use secrecy::ExposeSecret;
use serde::Deserialize;
use serde_json::json;
use tokio::sync::Mutex;

/// A certificate chain and its key, as PEM.
pub struct Identity {
    pub certificate: Vec<u8>,
    pub key: Vec<u8>,
}

pub struct Credentials {
    user: AuthInfo,
    current: Mutex<Current>,
}

#[derive(Default)]
struct Current {
    authorization: Option<HeaderValue>,
    /// Whether fetching it again could help: not before the server has accepted it, or one fetch would follow another.
    may_renew: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Issued {
    token: Option<String>,
    client_certificate_data: Option<String>,
    client_key_data: Option<String>,
}

impl Credentials {
    pub async fn load(mut user: AuthInfo) -> Result<(Credentials, Option<Identity>)> {
        let certificate = pem(user.client_certificate_data.as_deref(), &user.client_certificate, "certificate")?;
        let key = pem(user.client_key_data.as_ref().map(ExposeSecret::expose_secret), &user.client_key, "key")?;
        ensure!(certificate.is_some() == key.is_some(), "a client certificate and its key must be given together");
        if certificate.is_some() {
            user.exec = None;
        }
        let issued = issue(&user).await?;
        let current = Current { authorization: authorization(&user, issued.token)?, may_renew: true };
        let certificate = certificate.or(issued.client_certificate_data.map(String::into_bytes));
        let key = key.or(issued.client_key_data.map(String::into_bytes));
        let identity = certificate.zip(key).map(|(certificate, key)| Identity { certificate, key });
        Ok((Credentials { user, current: Mutex::new(current) }, identity))
    }

    pub async fn authorization(&self) -> Option<HeaderValue> {
        self.current.lock().await.authorization.clone()
    }

    /// For Helm, which then need not run an exec plugin again.
    pub async fn token(&self) -> Option<String> {
        let header = self.authorization().await?;
        Some(header.to_str().ok()?.strip_prefix("Bearer ")?.to_owned())
    }

    pub async fn accepted(&self, sent: &Option<HeaderValue>) {
        let mut current = self.current.lock().await;
        current.may_renew |= current.authorization == *sent;
    }

    /// After a 401. Returns whether there is another token to try.
    pub async fn renew(&self, refused: &Option<HeaderValue>) -> Result<bool> {
        let mut current = self.current.lock().await;
        if current.authorization == *refused && current.may_renew {
            current.may_renew = false;
            current.authorization = authorization(&self.user, issue(&self.user).await?.token)?;
        }
        Ok(current.authorization != *refused)
    }
}

fn pem(data: Option<&str>, file: &Option<String>, what: &str) -> Result<Option<Vec<u8>>> {
    match (data, file) {
        (Some(data), _) => {
            Some(BASE64_STANDARD.decode(data.trim()).map_err(|_| anyhow!("client-{what}-data is not base64")))
        }
        (None, Some(file)) => {
            Some(std::fs::read(file).with_context(|| format!("cannot read the client {what} {file}")))
        }
        (None, None) => None,
    }
    .transpose()
}

async fn issue(user: &AuthInfo) -> Result<Issued> {
    let inline = user.token.as_ref().map(|token| token.expose_secret().to_owned());
    let token = match (&user.token_file, &user.exec, &user.auth_provider) {
        (Some(file), ..) => match std::fs::read_to_string(file) {
            Ok(token) => Some(token.trim().to_owned()),
            Err(error) => Some(inline.with_context(|| format!("cannot read the token file {file}: {error}"))?),
        },
        _ if inline.is_some() => inline,
        (_, Some(exec), _) => return run_plugin(exec).await,
        (.., Some(provider)) if provider.name == "oidc" => provider.config.get("id-token").cloned(),
        (.., Some(provider)) => {
            bail!("the auth provider {:?} is gone from kubectl too; use an exec plugin", provider.name)
        }
        _ => None,
    };
    Ok(Issued { token, ..Issued::default() })
}

fn authorization(user: &AuthInfo, token: Option<String>) -> Result<Option<HeaderValue>> {
    let text = match (token, &user.username, &user.password) {
        (Some(token), ..) => format!("Bearer {token}"),
        (None, Some(name), Some(password)) => {
            format!("Basic {}", BASE64_STANDARD.encode(format!("{name}:{}", password.expose_secret())))
        }
        _ => return Ok(None),
    };
    Ok(Some(HeaderValue::try_from(text).context("the token holds a character that no token may have")?))
}

async fn run_plugin(exec: &ExecConfig) -> Result<Issued> {
    let program = exec.command.as_deref().context("the kubeconfig's exec plugin has no command")?;
    let name = Path::new(program).file_name().unwrap_or_default().display();
    // Piped standard input holds the manifests, which the plugin must not eat.
    let interactive = io::stdin().is_terminal() && exec.interactive_mode != Some(ExecInteractiveMode::Never);
    ensure!(
        interactive || exec.interactive_mode != Some(ExecInteractiveMode::Always),
        "the credential plugin {name} needs a terminal on standard input; give the manifests as a file, or as -f <(helm template ...)"
    );
    let mut spec = json!({"interactive": interactive});
    if let Some(cluster) = &exec.cluster {
        spec["cluster"] = serde_json::to_value(cluster)?;
    }
    let variables = exec.env.iter().flatten().filter_map(|variable| variable.get("name").zip(variable.get("value")));
    let child = tokio::process::Command::new(program)
        .args(exec.args.iter().flatten())
        .envs(variables)
        .env(
            "KUBERNETES_EXEC_INFO",
            json!({"apiVersion": exec.api_version, "kind": "ExecCredential", "spec": spec}).to_string(),
        )
        .stdin(if interactive { Stdio::inherit() } else { Stdio::null() })
        .stdout(Stdio::piped())
        .kill_on_drop(true)
        .spawn();
    let hint = exec.install_hint.as_deref().unwrap_or_default();
    let child = child.map_err(|error| anyhow!("cannot run the credential plugin {name}: {error}\n{hint}"))?;
    let output = child.wait_with_output().await?;
    ensure!(output.status.success(), "the credential plugin {name} failed ({})", output.status);

    #[derive(Deserialize)]
    struct ExecCredential {
        status: Issued,
    }
    // The cause is left out, as it could quote a token.
    let credential: Option<ExecCredential> = serde_json::from_slice(&output.stdout).ok();
    let issued = credential.map(|credential| credential.status);
    issued.filter(|issued| issued.token.is_some() || issued.client_key_data.is_some()).with_context(|| {
        format!("the credential plugin {name} did not print an ExecCredential with a token or a certificate")
    })
}
