//! Chooses the cluster and the identity by kubectl's rules (`clientcmd` in client-go).

use std::env;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context as _, Result, anyhow, bail, ensure};
use kube::Config;
use kube::config::{self as file, KubeConfigOptions, Kubeconfig, KubeconfigError};
use secrecy::ExposeSecret;
use serde_json::json;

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
    pub request_timeout: Option<Duration>,
    pub concurrency: usize,
}

pub struct Target {
    pub(in crate::cluster) config: Config,
    pub(in crate::cluster) proxy_url: Option<String>,
    pub context: Option<String>,
    /// A kubeconfig that holds just this cluster and identity, with the flags worked in and without the token.
    pub resolved: Kubeconfig,
}

impl Target {
    pub async fn resolve(flags: &Connection) -> Result<Target> {
        let files = read_files(flags)?;
        let context_name = flags.context.clone().or(files.current_context);
        let context = named("context", context_name.as_ref(), files.contexts.into_iter().map(|c| (c.name, c.context)))?;
        let cluster_name = flags.cluster.as_ref().or(Some(&context.cluster)).filter(|name| !name.is_empty());
        let mut cluster = named("cluster", cluster_name, files.clusters.into_iter().map(|c| (c.name, c.cluster)))?;
        let users = files.auth_infos.into_iter().map(|user| (user.name, user.auth_info));
        let mut user = match &flags.user {
            Some(name) => named("user", Some(name), users)?,
            None => named("user", context.user.as_ref(), users).unwrap_or_default(),
        };
        let mut namespace = flags.namespace.clone().or(context.namespace.filter(|name| !name.is_empty()));

        if cluster.server.is_none() && flags.server.is_none() {
            let pod = Config::incluster_env().ok().filter(|_| context_name.is_none());
            let pod = pod.context("no cluster is configured: set KUBECONFIG, or pass --kubeconfig or --context")?;
            cluster.server = Some(pod.cluster_url.to_string());
            cluster.certificate_authority = Some("/var/run/secrets/kubernetes.io/serviceaccount/ca.crt".into());
            user = pod.auth_info;
            namespace = namespace.or_else(|| env::var("POD_NAMESPACE").ok()).or(Some(pod.default_namespace));
        }
        override_cluster(&mut cluster, flags);
        override_user(&mut user, flags);

        let proxy_url = cluster.proxy_url.clone();
        let mut resolved: Kubeconfig = serde_json::from_value(json!({
            "apiVersion": "v1", "kind": "Config", "current-context": "helmdrift",
            "contexts": [{"name": "helmdrift", "context": {"cluster": "cluster", "user": "user", "namespace": namespace}}],
            "clusters": [{"name": "cluster", "cluster": cluster}],
            "users": [{"name": "user", "user": user}],
        }))?;
        let mut for_kube = resolved.clone();
        let user = resolved.auth_infos[0].auth_info.get_or_insert_default();
        (user.token, user.auth_provider) = (None, None);
        // kube would otherwise parse the proxy variables, by stricter rules than kubectl's.
        for_kube.clusters[0].cluster.get_or_insert_default().proxy_url = Some("http://unused".into());
        let config = Config::from_custom_kubeconfig(for_kube, &KubeConfigOptions::default()).await;
        Ok(Target { config: config.context("cannot use the kubeconfig")?, proxy_url, context: context_name, resolved })
    }

    /// From `-n`, else from the context.
    pub fn namespace(&self) -> &str {
        &self.config.default_namespace
    }
}

/// The merged kubeconfig files. A missing one is an error only where the flag names it.
fn read_files(flags: &Connection) -> Result<Kubeconfig> {
    let paths: Vec<PathBuf> = match (&flags.kubeconfig, env::var_os("KUBECONFIG").filter(|list| !list.is_empty())) {
        (Some(path), _) => vec![path.clone()],
        (None, Some(list)) => env::split_paths(&list).filter(|path| path.exists()).collect(),
        (None, None) => {
            env::home_dir().map(|home| home.join(".kube/config")).into_iter().filter(|p| p.exists()).collect()
        }
    };
    let mut merged = Kubeconfig::default();
    for path in paths {
        let mut next = Kubeconfig::read_from(std::path::absolute(&path)?).map_err(|error| match error {
            KubeconfigError::ReadConfig(cause, _) => anyhow!("cannot read the kubeconfig {}: {cause}", path.display()),
            // The parser's message quotes the file, which holds credentials.
            _ => anyhow!("{} is not a valid kubeconfig; `kubectl config view` says why", path.display()),
        })?;
        next.current_context.take_if(|name| name.is_empty());
        (next.kind, next.api_version) = (None, None);
        merged = merged.merge(next)?;
    }
    Ok(merged)
}

fn named<T: Default>(
    what: &str,
    name: Option<&String>,
    mut entries: impl Iterator<Item = (String, Option<T>)>,
) -> Result<T> {
    let Some(name) = name else { return Ok(T::default()) };
    match entries.find(|(candidate, _)| candidate == name) {
        Some((_, entry)) => Ok(entry.unwrap_or_default()),
        None => bail!("the kubeconfig has no {what} named {name:?}"),
    }
}

fn replace(setting: &mut Option<String>, flag: &Option<String>) {
    *setting = flag.clone().or(setting.take()).filter(|value| !value.is_empty());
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
    replace(&mut cluster.certificate_authority_data, &None);
    replace(&mut cluster.proxy_url, &None);
    if let Some(server) = cluster.server.as_mut().filter(|server| !server.contains("://")) {
        server.insert_str(0, "https://");
    }
    cluster.disable_compression = Some(flags.disable_compression || cluster.disable_compression == Some(true));
}

fn override_user(user: &mut file::AuthInfo, flags: &Connection) {
    if let Some(token) = &flags.token {
        (user.token, user.token_file) = (Some(token.as_str().into()), None);
    }
    user.token.take_if(|token| token.expose_secret().is_empty());
    user.client_certificate_data.take_if(|data| data.is_empty() || flags.client_certificate.is_some());
    user.client_key_data.take_if(|data| data.expose_secret().is_empty() || flags.client_key.is_some());
    replace(&mut user.token_file, &None);
    replace(&mut user.client_certificate, &absolute(&flags.client_certificate));
    replace(&mut user.client_key, &absolute(&flags.client_key));
    replace(&mut user.impersonate, &flags.impersonate);
    replace(&mut user.impersonate_uid, &flags.impersonate_uid);
    if !flags.impersonate_groups.is_empty() {
        user.impersonate_groups = Some(flags.impersonate_groups.clone());
    }
}

impl Connection {
    pub fn context_names(&self) -> Result<Vec<String>> {
        Ok(read_files(self)?.contexts.into_iter().map(|context| context.name).collect())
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
