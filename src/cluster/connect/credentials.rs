//! Tokens and client certificates. An exec plugin runs once, and again only when the server refuses its token.

use anyhow::{Context, Result, anyhow, bail};
use base64::prelude::*;
use http::HeaderValue;
use kube::config::AuthInfo;
use secrecy::ExposeSecret;
use tokio::sync::Mutex;

use super::plugin::{Issued, Plugin};

/// A certificate chain and its key, as PEM.
pub struct Identity {
    pub certificate: Vec<u8>,
    pub key: Vec<u8>,
}

pub struct Credentials {
    user: AuthInfo,
    plugin: Option<Plugin>,
    current: Mutex<Current>,
}

#[derive(Default)]
struct Current {
    authorization: Option<HeaderValue>,
    /// A renewed token is not renewed again until the server has accepted it. Otherwise every 401 would run the plugin.
    may_renew: bool,
}

impl Credentials {
    pub async fn load(user: AuthInfo, plugin: Option<Plugin>) -> Result<(Credentials, Option<Identity>)> {
        let mut identity = None;
        // kubectl ignores a key without a certificate.
        if let Some(certificate) =
            pem(user.client_certificate_data.as_deref(), &user.client_certificate, "certificate")?
        {
            let key = pem(user.client_key_data.as_ref().map(ExposeSecret::expose_secret), &user.client_key, "key")?;
            identity = Some(Identity { certificate, key: key.context("the client certificate has no key")? });
        }
        // Any other credential takes the plugin's place (`UpdateTransportConfig` in client-go).
        let plugin = plugin.filter(|_| identity.is_none() && user.username.is_none());
        let issued = issue(&user, plugin.as_ref()).await?;
        if let (Some(certificate), Some(key)) = (issued.certificate, issued.key) {
            identity = Some(Identity { certificate: certificate.into(), key: key.into() });
        }
        let current = Current { authorization: authorization(&user, issued.token)?, may_renew: true };
        Ok((Credentials { user, plugin, current: Mutex::new(current) }, identity))
    }

    pub async fn authorization(&self) -> Option<HeaderValue> {
        self.current.lock().await.authorization.clone()
    }

    pub async fn accepted(&self, sent: &Option<HeaderValue>) {
        let mut current = self.current.lock().await;
        current.may_renew |= current.authorization == *sent;
    }

    pub async fn allow_renewal(&self) {
        self.current.lock().await.may_renew = true;
    }

    /// After a 401. Returns whether there is another token to try.
    pub async fn renew(&self, refused: &Option<HeaderValue>) -> Result<bool> {
        let mut current = self.current.lock().await;
        if current.authorization == *refused && current.may_renew {
            current.may_renew = false;
            current.authorization = authorization(&self.user, issue(&self.user, self.plugin.as_ref()).await?.token)?;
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

async fn issue(user: &AuthInfo, plugin: Option<&Plugin>) -> Result<Issued> {
    let inline = user.token.as_ref().map(|token| token.expose_secret().to_owned());
    let token = match (&user.token_file, plugin, &user.auth_provider) {
        (Some(file), ..) => match std::fs::read_to_string(file) {
            Ok(token) => Some(token.trim().to_owned()),
            Err(error) => Some(inline.with_context(|| format!("cannot read the token file {file}: {error}"))?),
        },
        _ if inline.is_some() => inline,
        (_, Some(plugin), _) => return plugin.run().await,
        (.., Some(provider)) if provider.name == "oidc" => provider.config.get("id-token").cloned(),
        (.., Some(provider)) => {
            bail!(
                "the auth provider {:?} was removed from kubectl and is not supported; use an exec plugin",
                provider.name
            )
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
    Ok(Some(HeaderValue::try_from(text).context("the token has an invalid character")?))
}
