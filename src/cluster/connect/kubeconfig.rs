//! Chooses the cluster and the identity by kubectl's rules (`clientcmd` in client-go).

use std::collections::HashMap;
use std::env;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context as _, Result, ensure};
use kube::Config;
use kube::config::{self as file, KubeConfigOptions, Kubeconfig};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::json;

use super::files::Files;
use super::plugin::Plugin;

/// What the command line says about the connection.
#[derive(Clone, Debug, Default)]
pub struct Connection {
    pub kubeconfig: Option<PathBuf>,
    pub context: Option<String>,
    pub cluster: Option<String>,
    pub user: Option<String>,
    pub namespace: Option<String>,
    pub server: Option<String>,
    pub token: Option<String>,
    pub certificate_authority: Option<String>,
    pub client_certificate: Option<String>,
    pub client_key: Option<String>,
    pub tls_server_name: Option<String>,
    pub insecure: bool,
    pub disable_compression: bool,
    pub impersonate: Option<String>,
    pub impersonate_uid: Option<String>,
    pub impersonate_groups: Vec<String>,
    /// Each is `key=value`.
    pub impersonate_extras: Vec<String>,
    pub proxy_url: Option<String>,
    pub kuberc: Option<PathBuf>,
    pub request_timeout: Option<Duration>,
    pub concurrency: usize,
}

pub struct Target {
    pub(in crate::cluster) config: Config,
    pub(in crate::cluster) proxy_url: Option<String>,
    pub(in crate::cluster) plugin: Option<Plugin>,
    pub context: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Context {
    cluster: String,
    user: String,
    namespace: Option<String>,
}

impl Target {
    pub async fn resolve(flags: &Connection) -> Result<Target> {
        let files = Files::read(flags.kubeconfig.as_deref())?;
        let context_name = flags.context.clone().or(files.current_context());
        let context: Context = entry(&files, "context", &context_name, "")?;
        let mut cluster: file::Cluster = entry(&files, "cluster", &flags.cluster, &context.cluster)?;
        let mut user: file::AuthInfo = entry(&files, "user", &flags.user, &context.user)?;
        let mut namespace = flags.namespace.clone().or(context.namespace);

        if cluster.server.is_none() && flags.server.is_none() {
            let name = flags.cluster.as_ref().unwrap_or(&context.cluster);
            ensure!(name.is_empty(), "the kubeconfig has no cluster named {name:?} with a server");
            let pod = Config::incluster_env().ok().filter(|_| context_name.is_none());
            let pod = pod.context("no cluster is configured: set KUBECONFIG, or pass --kubeconfig or --context")?;
            cluster.server = Some(pod.cluster_url.to_string());
            cluster.certificate_authority = Some("/var/run/secrets/kubernetes.io/serviceaccount/ca.crt".into());
            user = pod.auth_info;
            namespace = namespace.or_else(|| env::var("POD_NAMESPACE").ok()).or(Some(pod.default_namespace));
        }
        override_cluster(&mut cluster, flags);
        override_user(&mut user, flags);

        let plugin = user.exec.take().map(|exec| Plugin::new(exec, &cluster, flags.kuberc.clone()));
        let plugin = plugin.transpose().context("cannot use the kubeconfig")?;
        // Without a proxy here, kube would parse the proxy variables, by stricter rules than kubectl's.
        let proxy_url = cluster.proxy_url.replace("http://unused".into());
        let resolved: Kubeconfig = serde_json::from_value(json!({
            "current-context": "context",
            "contexts": [{"name": "context", "context": {"cluster": "cluster", "user": "user", "namespace": namespace}}],
            "clusters": [{"name": "cluster", "cluster": cluster}],
            "users": [{"name": "user", "user": user}],
        }))?;
        let config = Config::from_custom_kubeconfig(resolved, &KubeConfigOptions::default()).await;
        Ok(Target { config: config.context("cannot use the kubeconfig")?, proxy_url, plugin, context: context_name })
    }

    /// From `-n`, else from the context.
    pub fn namespace(&self) -> &str {
        &self.config.default_namespace
    }
}

/// The entry named `required`, which must exist, or else the one named `default`, which need not.
fn entry<T: Default + DeserializeOwned>(
    files: &Files,
    kind: &str,
    required: &Option<String>,
    default: &str,
) -> Result<T> {
    match required {
        Some(name) => files.get(kind, name)?.with_context(|| format!("the kubeconfig has no {kind} named {name:?}")),
        None => Ok(files.get(kind, default)?.unwrap_or_default()),
    }
}

fn replace(setting: &mut Option<String>, flag: &Option<String>) {
    *setting = flag.clone().or(setting.take());
}

fn absolute(path: &Option<String>) -> Option<String> {
    Some(std::path::absolute(path.as_ref()?).ok()?.to_string_lossy().into_owned())
}

fn override_cluster(cluster: &mut file::Cluster, flags: &Connection) {
    if flags.insecure || flags.certificate_authority.is_some() {
        cluster.insecure_skip_tls_verify = Some(flags.insecure);
        (cluster.certificate_authority, cluster.certificate_authority_data) = (None, None);
    }
    if flags.server.is_some() {
        cluster.tls_server_name = None;
    }
    replace(&mut cluster.server, &flags.server);
    replace(&mut cluster.tls_server_name, &flags.tls_server_name);
    replace(&mut cluster.certificate_authority, &absolute(&flags.certificate_authority));
    replace(&mut cluster.proxy_url, &flags.proxy_url);
    if let Some(server) = cluster.server.as_mut().filter(|server| !server.contains("://")) {
        server.insert_str(0, "https://");
    }
    cluster.disable_compression = Some(flags.disable_compression || cluster.disable_compression == Some(true));
}

fn override_user(user: &mut file::AuthInfo, flags: &Connection) {
    if let Some(token) = &flags.token {
        (user.token, user.token_file) = (Some(token.as_str().into()), None);
    }
    user.client_certificate_data.take_if(|_| flags.client_certificate.is_some());
    user.client_key_data.take_if(|_| flags.client_key.is_some());
    replace(&mut user.client_certificate, &absolute(&flags.client_certificate));
    replace(&mut user.client_key, &absolute(&flags.client_key));
    replace(&mut user.impersonate, &flags.impersonate);
    replace(&mut user.impersonate_uid, &flags.impersonate_uid);
    if !flags.impersonate_groups.is_empty() {
        user.impersonate_groups = Some(flags.impersonate_groups.clone());
    }
    // kubectl skips a value without `=`. A key on the command line replaces that key of the kubeconfig.
    let mut extras = HashMap::<String, Vec<String>>::new();
    for (key, value) in flags.impersonate_extras.iter().filter_map(|extra| extra.split_once('=')) {
        extras.entry(key.into()).or_default().push(value.into());
    }
    user.impersonate_user_extra.get_or_insert_default().extend(extras);
}

impl Connection {
    pub fn context_names(&self) -> Result<Vec<String>> {
        Ok(Files::read(self.kubeconfig.as_deref())?.names("context"))
    }

    /// Each context's name and namespace.
    pub fn contexts(&self) -> Result<Vec<(String, Option<String>)>> {
        let files = Files::read(self.kubeconfig.as_deref())?;
        let namespace = |name: &str| files.get::<Context>("context", name).ok()??.namespace;
        Ok(files.names("context").iter().map(|name| (name.clone(), namespace(name))).collect())
    }

    /// From the flags, else the kubeconfig's current context.
    pub fn context_in_use(&self) -> Result<Option<String>> {
        Ok(self.context.clone().or(Files::read(self.kubeconfig.as_deref())?.current_context()))
    }

    /// Parses a timeout as kubectl does: whole seconds, or a duration such as `1m30s`.
    pub fn parse_timeout(text: &str) -> Result<Duration> {
        if let Ok(seconds) = text.parse::<u32>() {
            return Ok(Duration::from_secs(seconds.into()));
        }
        let duration: k8s_openapi::jiff::SignedDuration = text.parse().context("expected a duration such as 30s")?;
        ensure!((0..=24).contains(&duration.as_hours()) && !duration.is_negative(), "expected from 0 to 24h");
        Ok(duration.unsigned_abs())
    }
}
