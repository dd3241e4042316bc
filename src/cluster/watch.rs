//! Follows the metadata of one collection, and says which objects were written to.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail, ensure};
use futures_util::StreamExt;
use http::header::{AUTHORIZATION, USER_AGENT};
use http::{HeaderValue, Method, Request, Response};
use http_body_util::Full;
use kube::api::{ApiResource, DynamicObject, GroupVersionKind, ObjectMeta, PartialObjectMeta};
use kube::runtime::watcher::{self, Event};
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};
use tower::{BoxError, ServiceExt};

use super::client::AGENT;
use super::connect::credentials::Credentials;
use super::connect::transport::{self, Route};
use super::{Api, Cluster};
use crate::log;
use crate::manifest::ObjectId;

const FIRST_WAIT: Duration = Duration::from_millis(250);
const LONGEST_WAIT: Duration = Duration::from_secs(30);
/// For all pages of the first list. A watch that has lasted this long was sound.
const TIME_TO_START: Duration = Duration::from_secs(120);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Collection {
    pub api: Arc<Api>,
    /// `None` for all namespaces.
    pub namespace: Option<String>,
    /// For labels.
    pub selector: &'static str,
}

pub enum Notice {
    /// Every write from now on is noticed. Any object may have changed before.
    Started,
    /// It was created, edited or deleted. A change of its status alone does not count.
    Written(ObjectId),
    /// Nothing is noticed until the watch has started again.
    Lost { cause: String, is_forbidden: bool },
}

struct Watch {
    collection: Collection,
    route: Arc<Route>,
    credentials: Arc<Credentials>,
    timeout: Duration,
    server: String,
}

impl Cluster {
    /// Never ends: after any fault, it starts again from a new list.
    pub fn watch<F: Fn(Notice)>(&self, collection: Collection, tell: F) -> impl Future<Output = ()> + use<F> {
        let (credentials, timeout) = (self.sender.credentials.clone(), self.sender.throttle.timeout(1));
        let watch = Watch { collection, route: self.route.clone(), credentials, timeout, server: self.server.clone() };
        async move {
            let mut wait = FIRST_WAIT;
            loop {
                let started = Instant::now();
                let Err(error) = watch.follow(&tell).await;
                tell(lost(&error));
                if started.elapsed() > TIME_TO_START {
                    wait = FIRST_WAIT;
                }
                sleep(wait.mul_f32(0.5 + fastrand::f32() / 2.0)).await;
                wait = (wait * 2).min(LONGEST_WAIT);
            }
        }
    }

    /// Forgets that the server was down or refused the credentials, for a process that outlives both.
    pub async fn try_again(&self) {
        self.sender.throttle.end_outage();
        self.sender.credentials.allow_renewal().await;
    }
}

impl Watch {
    async fn follow(&self, tell: &impl Fn(Notice)) -> Result<std::convert::Infallible> {
        let Collection { api, namespace, selector } = &self.collection;
        let is_open = Arc::new(Notify::new());
        let client = self.client(is_open.clone()).await?;
        let version = api.api_version.rsplit('/').next().unwrap_or_default();
        let kind = GroupVersionKind::gvk(api.group(), version, &api.kind);
        let resource = ApiResource::from_gvk_with_plural(&kind, &api.plural);
        let objects: kube::Api<PartialObjectMeta<DynamicObject>> = match namespace {
            Some(namespace) => kube::Api::namespaced_with(client, namespace, &resource),
            None => kube::Api::all_with(client, &resource),
        };
        let mut events = pin!(watcher::watcher(objects, watcher::Config::default().labels(selector)));
        let id = |it: &ObjectMeta| ObjectId {
            namespace: it.namespace.clone(),
            kind: api.kind.clone(),
            name: it.name.clone().unwrap_or_default(),
            group: api.group().to_owned(),
        };

        let (hasher, mut fingerprints) = (RandomState::new(), HashMap::new());
        let (mut has_started, mut deadline) = (false, pin!(sleep(TIME_TO_START)));
        loop {
            let event = tokio::select! {
                biased;
                // Not at the end of the list, since an account may have the right to list and not to watch.
                () = is_open.notified(), if !has_started => {
                    has_started = true;
                    tell(Notice::Started);
                    continue;
                }
                () = &mut deadline, if !has_started => bail!("the list did not end within {TIME_TO_START:?}"),
                event = events.next() => event.context("the watch ended")??,
            };
            match event {
                Event::Init | Event::InitDone => {}
                Event::InitApply(object) | Event::Apply(object) => {
                    let id = id(&object.metadata);
                    let fingerprint = hasher.hash_one(without_status(object.metadata));
                    if fingerprints.insert(hasher.hash_one(&id), fingerprint) != Some(fingerprint) && has_started {
                        tell(Notice::Written(id));
                    }
                }
                Event::Delete(object) => {
                    let id = id(&object.metadata);
                    fingerprints.remove(&hasher.hash_one(&id));
                    tell(Notice::Written(id));
                }
            }
        }
    }

    /// Sends only GETs. It has a connection of its own, because the server allows as few as 100 requests on one.
    async fn client(&self, is_open: Arc<Notify>) -> Result<kube::Client> {
        let (credentials, limit, server) = (self.credentials.clone(), self.timeout, self.server.clone());
        let transport = self.route.connect(limit).await?;
        credentials.allow_renewal().await;
        let send = move |request: Request<kube::client::Body>| {
            let (transport, credentials, is_open, server) =
                (transport.clone(), credentials.clone(), is_open.clone(), server.clone());
            let mut request = request.map(|_| Full::default());
            request.headers_mut().insert(USER_AGENT, HeaderValue::from_static(AGENT));
            let is_watch = request.uri().query().is_some_and(|query| query.split('&').any(|it| it == "watch=true"));
            async move {
                ensure!(request.method() == Method::GET, "a watch may only read");
                loop {
                    let (mut authorized, authorization) = (request.clone(), credentials.authorization().await);
                    if let Some(authorization) = &authorization {
                        authorized.headers_mut().insert(AUTHORIZATION, authorization.clone());
                    }
                    let sent = Instant::now();
                    let response = timeout(limit, transport.clone().oneshot(authorized)).await;
                    log::request(&server, &request, response.iter().flatten().next().map(Response::status), sent);
                    let response = response.map_err(|_| anyhow!("no answer within {limit:?}"))??;
                    if response.status() == 401 && credentials.renew(&authorization).await? {
                        continue;
                    }
                    if response.status().is_success() {
                        credentials.accepted(&authorization).await;
                        if is_watch {
                            is_open.notify_one();
                        }
                    }
                    return Ok(response);
                }
            }
        };
        Ok(kube::Client::new(tower::service_fn(send).map_err(BoxError::from), ""))
    }
}

/// What differs after an edit. Where a kind counts generations, it stays the same when only the status changes.
fn without_status(mut metadata: ObjectMeta) -> Vec<u8> {
    if metadata.generation.is_some() {
        metadata.resource_version = None;
    }
    if let Some(entries) = &mut metadata.managed_fields {
        entries.retain(|entry| entry.subresource.as_deref() != Some("status"));
    }
    serde_json::to_vec(&metadata).expect("metadata is JSON")
}

/// An answer that is not the API server's is not quoted, as a proxy may echo the request.
fn lost(error: &anyhow::Error) -> Notice {
    use watcher::Error::{InitialListFailed, WatchError, WatchFailed, WatchStartFailed};
    let status = match error.downcast_ref() {
        Some(WatchError(status)) => Some(status),
        Some(InitialListFailed(error) | WatchStartFailed(error) | WatchFailed(error)) => match error {
            kube::Error::Api(status) => Some(status),
            _ => None,
        },
        _ => None,
    };
    let cause = match status {
        Some(status) if status.reason == "Forbidden" => status.message.clone(),
        Some(status) => format!("the server answered {}", status.code),
        None => transport::describe(error.as_ref()),
    };
    Notice::Lost { cause, is_forbidden: status.is_some_and(|status| status.code == 403) }
}
