//! The one way to send anything but a GET. It adds `dryRun=All` itself.

use bytes::Bytes;
use http::Method;

use super::client::{Call, JSON};
use super::discovery::escape;
use super::{Address, Api, Cluster, Error};
use crate::manifest::Json;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verb {
    Apply { force: bool },
    Create,
    Replace,
    StrategicPatch,
    MergePatch,
    JsonPatch,
}

#[derive(Clone, Debug)]
pub struct Write {
    pub verb: Verb,
    pub body: Json,
    /// Whether an unknown field is an error.
    pub strict: bool,
}

#[derive(Clone, Debug)]
pub struct Answer {
    pub object: Json,
    pub warnings: Vec<String>,
}

impl Cluster {
    pub async fn dry_run(&self, address: &Address, manager: &str, write: &Write) -> Result<Answer, Error> {
        let (method, content_type) = match write.verb {
            Verb::Apply { .. } => (Method::PATCH, "application/apply-patch+yaml"),
            Verb::StrategicPatch => (Method::PATCH, "application/strategic-merge-patch+json"),
            Verb::MergePatch => (Method::PATCH, "application/merge-patch+json"),
            Verb::JsonPatch => (Method::PATCH, "application/json-patch+json"),
            Verb::Create => (Method::POST, JSON),
            Verb::Replace => (Method::PUT, JSON),
        };
        let path =
            if write.verb == Verb::Create { address.api.path(address.namespace.as_deref()) } else { address.path() };
        let mut options = format!("&fieldManager={}", escape(manager));
        if write.verb == (Verb::Apply { force: true }) {
            options += "&force=true";
        }
        if matches!(write.verb, Verb::Apply { .. }) && address.api.is_crd() {
            // An apply refuses unknown fields by itself. Validation would parse megabytes again, to find repeated keys.
            options += "&fieldValidation=Ignore";
        } else if write.strict {
            options += "&fieldValidation=Strict";
        }
        self.send_dry(method, &address.api, &path, &options, content_type, write.body.bytes().clone()).await
    }

    pub async fn dry_run_delete(&self, address: &Address) -> Result<Answer, Error> {
        // Where a DELETE has a body, the server takes its options from there alone.
        let body = Bytes::from_static(br#"{"dryRun":["All"],"propagationPolicy":"Background"}"#);
        self.send_dry(Method::DELETE, &address.api, &address.path(), "", JSON, body).await
    }

    async fn send_dry(
        &self,
        method: Method,
        api: &Api,
        path: &str,
        options: &str,
        content_type: &'static str,
        body: Bytes,
    ) -> Result<Answer, Error> {
        let path = format!("{path}?dryRun=All{options}");
        let kinds: &[&str] = if method == Method::DELETE { &[&api.kind, "Status"] } else { &[&api.kind] };
        self.send(Call { method, path: &path, accept: JSON, content_type, body, kinds }).await
    }
}
