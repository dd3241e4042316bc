//! kubectl's connection flags, with Helm's spellings as aliases.

use std::path::PathBuf;
use std::time::Duration;

use clap::Args;

use super::helm_flags::go_bool;
use crate::cluster::Connection;

#[derive(Args)]
pub struct ConnectionArgs {
    /// The namespace of the release, and of objects that name none
    #[arg(short, long, global = true)]
    namespace: Option<String>,
    /// The kubeconfig context
    #[arg(long, alias = "kube-context", global = true, value_name = "NAME")]
    context: Option<String>,
    /// The kubeconfig file. kubectl's other connection flags, such as --as and --token, work too
    #[arg(long, global = true, value_name = "FILE")]
    kubeconfig: Option<String>,
    /// How long to wait for one answer [default: 10s, then 20s]
    #[arg(long, global = true, value_name = "DURATION", value_parser = Connection::parse_timeout)]
    request_timeout: Option<Duration>,
    /// The most requests under way at once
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
    /// As in kubectl, an empty value counts as none.
    pub fn resolve(self) -> Connection {
        let given = |value: Option<String>| value.filter(|value| !value.is_empty());
        Connection {
            kubeconfig: given(self.kubeconfig).map(PathBuf::from),
            context: given(self.context),
            cluster: given(self.cluster),
            user: given(self.user),
            namespace: given(self.namespace),
            server: given(self.server),
            token: given(self.token),
            certificate_authority: given(self.certificate_authority),
            client_certificate: given(self.client_certificate),
            client_key: given(self.client_key),
            tls_server_name: given(self.tls_server_name),
            insecure: self.kube_insecure_skip_tls_verify == Some(true),
            disable_compression: self.disable_compression == Some(true),
            impersonate: given(self.as_user),
            impersonate_uid: given(self.as_uid),
            impersonate_groups: self.as_group,
            impersonate_extras: self.as_user_extra,
            proxy_url: given(self.proxy_url),
            kuberc: given(self.kuberc).map(PathBuf::from),
            request_timeout: self.request_timeout,
            concurrency: self.concurrency.into(),
        }
    }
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
