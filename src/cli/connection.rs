//! kubectl's connection flags, with Helm's spellings as aliases.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use clap::{Arg, Args};
use itertools::Itertools;

use super::helm_flags::optional_value;
use crate::cluster::Connection;
use crate::helm::flags::go_bool;

pub const INSECURE: &str = "insecure";

#[derive(Args, Clone)]
pub struct ConnectionArgs {
    /// The namespace of the release, and of objects that have no namespace
    #[arg(short, long, global = true)]
    namespace: Option<String>,
    /// The kubeconfig context. Repeat it to check several clusters
    #[arg(long, alias = "kube-context", global = true, value_name = "NAME")]
    context: Vec<String>,
    /// Check every context of the kubeconfig
    #[arg(long, global = true, conflicts_with = "context")]
    all_contexts: bool,
    /// The kubeconfig file. kubectl's other connection flags, such as --as and --token, work too
    #[arg(long, global = true, value_name = "FILE")]
    kubeconfig: Option<String>,
    /// The timeout of one request [default: 10s, and 20s for a retry]
    #[arg(long, global = true, value_name = "DURATION", value_parser = Connection::parse_timeout)]
    request_timeout: Option<Duration>,
    /// The maximum number of parallel requests to each cluster
    #[arg(long, global = true, value_name = "N", default_value_t = 64, value_parser = clap::value_parser!(u16).range(1..))]
    concurrency: u16,
    #[arg(long, global = true, hide = true)]
    cluster: Option<String>,
    #[arg(long, global = true, hide = true)]
    user: Option<String>,
    #[arg(short, long, alias = "kube-apiserver", global = true, hide = true)]
    server: Option<String>,
    #[arg(long, alias = "kube-token", global = true, hide = true, allow_hyphen_values = true)]
    token: Option<String>,
    #[arg(long, alias = "kube-ca-file", global = true, hide = true)]
    certificate_authority: Option<String>,
    #[arg(long, global = true, hide = true)]
    client_certificate: Option<String>,
    #[arg(long, global = true, hide = true)]
    client_key: Option<String>,
    #[arg(long, alias = "kube-tls-server-name", global = true, hide = true)]
    tls_server_name: Option<String>,
    #[arg(long, global = true, hide = true, num_args = 0..=1, require_equals = true, default_missing_value = "true", value_parser = go_bool)]
    kube_insecure_skip_tls_verify: Option<bool>,
    #[arg(long, global = true, hide = true, num_args = 0..=1, require_equals = true, default_missing_value = "true", value_parser = go_bool)]
    disable_compression: Option<bool>,
    #[arg(long = "as", alias = "kube-as-user", global = true, hide = true)]
    as_user: Option<String>,
    #[arg(long, global = true, hide = true)]
    as_uid: Option<String>,
    #[arg(long, alias = "kube-as-group", global = true, hide = true)]
    as_group: Vec<String>,
    #[arg(long, global = true, hide = true)]
    as_user_extra: Vec<String>,
    #[arg(long, global = true, hide = true)]
    proxy_url: Option<String>,
    #[arg(long, global = true, hide = true)]
    kuberc: Option<String>,
    /// helmdrift keeps no cache.
    #[arg(long = "cache-dir", global = true, hide = true)]
    _cache_dir: Option<PathBuf>,
}

impl ConnectionArgs {
    /// With the last `--context`.
    pub fn resolve(&self) -> Connection {
        self.clone().into()
    }

    pub fn names_several(&self) -> bool {
        self.all_contexts || self.context.len() > 1
    }

    /// Copies `base` for each context that the flags name.
    pub fn for_each_context(&self, base: Connection) -> Result<Vec<Connection>> {
        if !self.names_several() {
            return Ok(vec![base]);
        }
        let names = if self.all_contexts { base.context_names()? } else { self.context.clone() };
        let names = Vec::from_iter(names.into_iter().filter(|name| !name.is_empty()).unique());
        ensure!(!names.is_empty(), "found no context to check");
        ensure!(
            names.len() == 1 || base.server.is_none() && base.cluster.is_none(),
            "--server, --cluster and HELM_KUBEAPISERVER name one cluster, and cannot be used with several contexts"
        );
        Ok(names.into_iter().map(|name| Connection { context: Some(name), ..base.clone() }).collect())
    }
}

impl From<ConnectionArgs> for Connection {
    /// As in kubectl, an empty value counts as none.
    fn from(mut args: ConnectionArgs) -> Connection {
        let given = |value: Option<String>| value.filter(|value| !value.is_empty());
        Connection {
            kubeconfig: given(args.kubeconfig).map(PathBuf::from),
            context: given(args.context.pop()),
            cluster: given(args.cluster),
            user: given(args.user),
            namespace: given(args.namespace),
            server: given(args.server),
            token: given(args.token),
            certificate_authority: given(args.certificate_authority),
            client_certificate: given(args.client_certificate),
            client_key: given(args.client_key),
            tls_server_name: given(args.tls_server_name),
            insecure: args.kube_insecure_skip_tls_verify == Some(true),
            disable_compression: args.disable_compression == Some(true),
            impersonate: given(args.as_user),
            impersonate_uid: given(args.as_uid),
            impersonate_groups: args.as_group,
            impersonate_extras: args.as_user_extra,
            proxy_url: given(args.proxy_url),
            kuberc: given(args.kuberc).map(PathBuf::from),
            request_timeout: args.request_timeout,
            concurrency: args.concurrency.into(),
        }
    }
}

/// kubectl's flag. It is not global, as `helm upgrade` uses the same name for the chart's download.
pub fn insecure() -> Arg {
    optional_value(Arg::new(INSECURE).long("insecure-skip-tls-verify").hide(true)).value_parser(go_bool)
}

/// Helm exports its unused settings as empty variables.
pub fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// Where Helm renders, its variables choose the cluster as they do for Helm.
pub fn fill_from_helm_environment(connection: &mut Connection) {
    for (setting, name) in [
        (&mut connection.namespace, "HELM_NAMESPACE"),
        (&mut connection.context, "HELM_KUBECONTEXT"),
        (&mut connection.server, "HELM_KUBEAPISERVER"),
        (&mut connection.token, "HELM_KUBETOKEN"),
        (&mut connection.certificate_authority, "HELM_KUBECAFILE"),
        (&mut connection.tls_server_name, "HELM_KUBETLS_SERVER_NAME"),
        (&mut connection.impersonate, "HELM_KUBEASUSER"),
    ] {
        *setting = setting.take().or_else(|| variable(name));
    }
    connection.insecure |=
        variable("HELM_KUBEINSECURE_SKIP_TLS_VERIFY").is_some_and(|value| go_bool(&value) == Ok(true));
    if let Some(groups) = variable("HELM_KUBEASGROUPS").filter(|_| connection.impersonate_groups.is_empty()) {
        connection.impersonate_groups =
            groups.split(',').filter(|group| !group.is_empty()).map(str::to_owned).collect();
    }
}
