//! The server's version and APIs, and the URL of an object.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use anyhow::ensure;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{APIGroupList, APIResource, APIResourceList};
use k8s_openapi::kube_aggregator::pkg::apis::apiregistration::v1::APIService;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, PercentEncode, utf8_percent_encode};
use serde::Deserialize;

use super::client::JSON;
use super::{Cluster, Error, Reason};

const OLDEST_MINOR_VERSION: u32 = 29;
const NEWEST_MINOR_VERSION: u32 = 37;
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

/// By kind.
pub type GroupVersion = HashMap<String, Arc<Api>>;

#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Api {
    pub api_version: String,
    pub kind: String,
    pub plural: String,
    pub namespaced: bool,
    /// Without it, `status` is written like any other field.
    pub has_status_subresource: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Address {
    pub api: Arc<Api>,
    pub namespace: Option<String>,
    pub name: String,
}

#[derive(Deserialize)]
pub struct ServerVersion {
    /// Such as `v1.34.3-eks-1`.
    #[serde(rename = "gitVersion")]
    pub text: String,
}

impl ServerVersion {
    fn minor(&self) -> Option<u32> {
        self.text.strip_prefix("v1.")?.split('.').next()?.parse().ok()
    }

    pub fn note_if_newer(&self) -> Option<String> {
        let tested = format!("the newest that this helmdrift was tested with is 1.{NEWEST_MINOR_VERSION}");
        (self.minor()? > NEWEST_MINOR_VERSION).then(|| format!("the cluster runs Kubernetes {}; {tested}", self.text))
    }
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
    pub fn new(api_version: &str, kind: &str, plural: &str, namespaced: bool) -> Arc<Api> {
        let (api_version, kind, plural) = (api_version.into(), kind.into(), plural.into());
        Arc::new(Api { api_version, kind, plural, namespaced, has_status_subresource: false })
    }

    pub fn secrets() -> Arc<Api> {
        Api::new("v1", "Secret", "secrets", true)
    }

    pub fn config_maps() -> Arc<Api> {
        Api::new("v1", "ConfigMap", "configmaps", true)
    }

    pub fn namespaces() -> Arc<Api> {
        Api::new("v1", "Namespace", "namespaces", false)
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
    /// Empty for a group version that is not served.
    pub async fn discover(&self, api_version: &str) -> Result<GroupVersion, Error> {
        let resources = match self.resources(api_version).await {
            Ok(resources) => resources,
            // The server's 404 for an unknown group is plain text like a proxy's, so the list of groups decides.
            Err(_) if self.group_versions().await.is_ok_and(|all| all.iter().all(|it| it != api_version)) => Vec::new(),
            Err(error) => return Err(error),
        };
        let with_status: HashSet<_> = resources.iter().filter_map(|it| it.name.strip_suffix("/status")).collect();
        let api = |resource: &APIResource| Api {
            api_version: api_version.to_owned(),
            kind: resource.kind.clone(),
            plural: resource.name.clone(),
            namespaced: resource.namespaced,
            has_status_subresource: with_status.contains(resource.name.as_str()),
        };
        let apis = resources.iter().filter(|resource| !resource.name.contains('/'));
        Ok(apis.map(|resource| (resource.kind.clone(), api(resource).into())).collect())
    }

    /// With subresources.
    pub async fn resources(&self, api_version: &str) -> Result<Vec<APIResource>, Error> {
        Ok(self.get_as::<APIResourceList>(&root_of(api_version), JSON, "APIResourceList").await?.resources)
    }

    /// The API groups of which the API server itself serves every version, and no aggregated server any.
    pub async fn local_groups(&self) -> Result<BTreeSet<String>, Error> {
        let path = "/apis/apiregistration.k8s.io/v1/apiservices";
        let services = self.get_as::<k8s_openapi::List<APIService>>(path, JSON, "APIServiceList").await?.items;
        // The group of APIServices has none of its own.
        let (mut local, mut aggregated) = (BTreeSet::from(["apiregistration.k8s.io".to_owned()]), BTreeSet::new());
        for spec in services.into_iter().filter_map(|service| service.spec) {
            let groups = if spec.service.is_some() { &mut aggregated } else { &mut local };
            groups.insert(spec.group.unwrap_or_default());
        }
        Ok(&local - &aggregated)
    }

    /// Fails for a server that is too old.
    pub async fn version(&self) -> anyhow::Result<ServerVersion> {
        let version = match self.get_as::<ServerVersion>("/version", JSON, "").await {
            Err(error) if error.is(Reason::NotFound) => Err(self.unexpected_answer()),
            version => version,
        }?;
        ensure!(
            version.minor().is_none_or(|minor| minor >= OLDEST_MINOR_VERSION),
            "the cluster runs Kubernetes {}, and helmdrift needs 1.{OLDEST_MINOR_VERSION} or later",
            version.text
        );
        Ok(version)
    }

    pub async fn group_versions(&self) -> Result<Vec<String>, Error> {
        let groups = self.get_as::<APIGroupList>("/apis", JSON, "APIGroupList").await?.groups;
        let versions = groups.into_iter().flat_map(|group| group.versions).map(|version| version.group_version);
        Ok(versions.chain(["v1".to_owned()]).collect())
    }
}
