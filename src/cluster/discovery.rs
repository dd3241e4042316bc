//! Finds where a kind is served. Only the group versions in use are asked, so a broken one costs others nothing.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::ensure;
use futures_util::future::join_all;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{APIGroupList, APIResourceList};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, PercentEncode, utf8_percent_encode};
use serde::Deserialize;

use super::client::JSON;
use super::{Cluster, Error, Reason};

const OLDEST_MINOR_VERSION: u32 = 29;
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

pub(super) type GroupVersion = HashMap<String, Arc<Api>>;

#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Api {
    pub api_version: String,
    pub kind: String,
    pub plural: String,
    pub namespaced: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Address {
    pub api: Arc<Api>,
    pub namespace: Option<String>,
    pub name: String,
}

pub(super) fn escape(text: &str) -> PercentEncode<'_> {
    utf8_percent_encode(text, RESERVED)
}

/// A front end would take `.` and `..` as steps in the path.
fn segment(text: &str) -> String {
    if matches!(text, "." | "..") { text.replace('.', "%2E") } else { escape(text).to_string() }
}

fn root_of(api_version: &str) -> String {
    match api_version.split_once('/') {
        Some((group, version)) => format!("/apis/{}/{}", segment(group), segment(version)),
        None => format!("/api/{}", segment(api_version)),
    }
}

impl Api {
    pub fn secrets() -> Arc<Api> {
        Api::core("Secret", "secrets")
    }

    pub fn config_maps() -> Arc<Api> {
        Api::core("ConfigMap", "configmaps")
    }

    /// A namespaced kind of the core group, which every server has.
    pub fn core(kind: &str, plural: &str) -> Arc<Api> {
        Arc::new(Api { api_version: "v1".into(), kind: kind.into(), plural: plural.into(), namespaced: true })
    }

    pub(super) fn is_crd(&self) -> bool {
        self.api_version.starts_with("apiextensions.k8s.io/")
    }

    pub fn address(self: &Arc<Api>, namespace: &str, name: &str) -> Address {
        Address { api: self.clone(), namespace: self.namespaced.then(|| namespace.to_owned()), name: name.to_owned() }
    }

    pub(super) fn path(&self, namespace: Option<&str>) -> String {
        let scope = namespace.map(|namespace| format!("/namespaces/{}", segment(namespace))).unwrap_or_default();
        format!("{}{scope}/{}", root_of(&self.api_version), segment(&self.plural))
    }
}

impl Address {
    pub(super) fn path(&self) -> String {
        format!("{}/{}", self.api.path(self.namespace.as_deref()), segment(&self.name))
    }
}

impl Cluster {
    /// `None` where the server does not know the kind at this version.
    pub async fn api(&self, api_version: &str, kind: &str) -> Result<Option<Arc<Api>>, Error> {
        Ok(self.group_version(api_version).await?.get(kind).cloned())
    }

    async fn group_version(&self, api_version: &str) -> Result<Arc<GroupVersion>, Error> {
        let fetch = async {
            let resources = match self.get_as::<APIResourceList>(&root_of(api_version), JSON, "APIResourceList").await {
                Ok(list) => list.resources,
                // The server's 404 for an unknown group is plain text like a proxy's, so the list of groups decides.
                Err(_) if self.group_versions().await.is_ok_and(|all| all.iter().all(|it| it != api_version)) => {
                    Vec::new()
                }
                Err(error) => return Err(error),
            };
            let apis = resources.into_iter().filter(|resource| !resource.name.contains('/')).map(|resource| {
                let (kind, plural, namespaced) = (resource.kind, resource.name, resource.namespaced);
                (kind.clone(), Arc::new(Api { api_version: api_version.to_owned(), kind, plural, namespaced }))
            });
            Ok(Arc::new(apis.collect()))
        };
        self.discovered.get(api_version.to_owned(), fetch).await
    }

    /// The server's version, such as `v1.34.3`. Fails for one that is too old.
    pub async fn version(&self) -> anyhow::Result<String> {
        #[derive(Deserialize)]
        struct Version {
            #[serde(rename = "gitVersion")]
            text: String,
        }
        let version = match self.get_as::<Version>("/version", JSON, "").await {
            Err(error) if error.is(Reason::NotFound) => Err(self.unexpected_answer()),
            version => version,
        }?
        .text;
        let minor = version.strip_prefix("v1.").and_then(|rest| rest.split('.').next()?.parse::<u32>().ok());
        ensure!(
            minor.is_none_or(|minor| minor >= OLDEST_MINOR_VERSION),
            "the cluster runs Kubernetes {version}, and helmdrift needs 1.{OLDEST_MINOR_VERSION} or later"
        );
        Ok(version)
    }

    /// What Helm offers as `.Capabilities.APIVersions`: each group version, alone and with each of its kinds.
    pub async fn capabilities(&self) -> Result<Vec<String>, Error> {
        let with_kinds = async |version: String| {
            let apis = self.group_version(&version).await.unwrap_or_default();
            apis.keys().map(|kind| format!("{version}/{kind}")).chain([version.clone()]).collect::<Vec<_>>()
        };
        Ok(join_all(self.group_versions().await?.into_iter().map(with_kinds)).await.concat())
    }

    async fn group_versions(&self) -> Result<Vec<String>, Error> {
        let groups = self.get_as::<APIGroupList>("/apis", JSON, "APIGroupList").await?.groups;
        let versions = groups.into_iter().flat_map(|group| group.versions).map(|version| version.group_version);
        Ok(versions.chain(["v1".to_owned()]).collect())
    }
}
