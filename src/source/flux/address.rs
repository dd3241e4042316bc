//! A source's address and credentials.
//!
//! Anyone who can open a pull request writes the input. So credentials go only to the address that the cluster's own
//! copy of the source has, and only that copy says which Secrets hold them.

use anyhow::{Result, ensure};
use base64::prelude::*;
use serde_json::{Value, json};

use super::objects::{Objects, secret_key};
use crate::helm::Access;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Address {
    pub url: String,
    is_plain_http: bool,
    /// Whether the cluster's copy of the source has this address.
    pub is_in_cluster: bool,
    credentials: Credentials,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Credentials {
    None,
    /// The input names some, for an address that the cluster does not know.
    Withheld,
    InCluster {
        namespace: String,
        login: Option<String>,
        tls: Option<String>,
        are_passed_on: bool,
    },
}

impl Address {
    /// From a source's `spec`, and that of the cluster's copy.
    pub fn of(namespace: &str, spec: &Value, live: Option<&Value>) -> Result<Address> {
        let place = |spec: &Value| {
            (spec["url"].as_str().unwrap_or_default().trim_end_matches('/').to_owned(), spec["insecure"] == true)
        };
        let secrets = |spec: &Value| ["secretRef", "certSecretRef"].map(|it| spec[it]["name"].as_str().map(Into::into));
        let (url, is_plain_http) = place(spec);
        let is_supported = ["https://", "http://", "oci://"].iter().any(|scheme| url.starts_with(scheme));
        ensure!(is_supported, "the URL of its source does not start with https://, http:// or oci://");
        let live = live.filter(|live| place(live) == place(spec));
        let credentials = match (live, secrets(live.unwrap_or(spec))) {
            (_, [None, None]) => Credentials::None,
            (None, _) => Credentials::Withheld,
            (Some(live), [login, tls]) => {
                let are_passed_on = live["passCredentials"] == true;
                Credentials::InCluster { namespace: namespace.to_owned(), login, tls, are_passed_on }
            }
        };
        Ok(Address { url, is_plain_http, is_in_cluster: live.is_some(), credentials })
    }

    /// Also why credentials are missing, which may explain a failed download.
    pub async fn access(&self, objects: &Objects<'_>) -> (Access, Option<String>) {
        let mut access = Access { is_plain_http: self.is_plain_http, ..Access::default() };
        let Credentials::InCluster { namespace, login, tls, are_passed_on } = &self.credentials else {
            let why = "no credentials were sent, as the cluster's copy of the source does not have this address";
            return (access, (self.credentials == Credentials::Withheld).then(|| why.into()));
        };
        let read = async |name: &Option<String>| match name {
            Some(name) => objects.live("Secret", namespace, name).await.map(Option::unwrap_or_default),
            None => Ok(Value::Null),
        };
        let (login, tls) = match tokio::try_join!(read(login), read(tls)) {
            Ok(secrets) => secrets,
            Err(error) => return (access, Some(format!("no credentials were sent: {error:#}"))),
        };
        access.login = secret_key(&login, "username").zip(secret_key(&login, "password"));
        access.passes_credentials = *are_passed_on;
        for (flag, key) in [("ca-file", "ca.crt"), ("cert-file", "tls.crt"), ("key-file", "tls.key")] {
            access.tls_files.extend(secret_key(&tls, key).map(|content| (flag, content)));
        }
        if self.url.starts_with("oci://") {
            access.registry_auths = registry_auths(host_of(&self.url), &login, access.login.take());
        }
        (access, None)
    }
}

fn host_of(url: &str) -> &str {
    url.split_once("://").map_or(url, |(_, rest)| rest).split('/').next().unwrap_or_default()
}

/// A Docker config may have logins for other hosts too, and helpers to run. Helm gets neither.
fn registry_auths(host: &str, secret: &Value, login: Option<(String, String)>) -> Option<Value> {
    const DOCKER_HUB: [&str; 3] = ["docker.io", "index.docker.io", "registry-1.docker.io"];
    let entry = match login {
        Some((username, password)) => json!({"auth": BASE64_STANDARD.encode(format!("{username}:{password}"))}),
        None => {
            let config: Value = serde_json::from_str(&secret_key(secret, ".dockerconfigjson")?).ok()?;
            let is_ours = |other: &str| other == host || DOCKER_HUB.contains(&other) && DOCKER_HUB.contains(&host);
            config["auths"].as_object()?.iter().find(|(server, _)| is_ours(host_of(server)))?.1.clone()
        }
    };
    let server = if DOCKER_HUB.contains(&host) { "https://index.docker.io/v1/" } else { host };
    Some(json!({server: entry}))
}
