//! Connects to the cluster, and tells the API server's answers from those of a proxy.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use anyhow::Context;
use bytes::Bytes;
use http::header::{ACCEPT, CONTENT_TYPE, USER_AGENT, WARNING};
use http::{HeaderMap, HeaderValue, Method, Request, Response};
use http_body_util::Full;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::connect::credentials::Credentials;
use super::connect::transport::Route;
use super::connect::{proxy, tls};
use super::sender::Sender;
use super::throttle::Throttle;
use super::{Address, Answer, Connection, Error, Target};
use crate::log;
use crate::manifest::Json;

pub(super) const JSON: &str = "application/json";
pub(super) const AGENT: &str = concat!("helmdrift/", env!("CARGO_PKG_VERSION"));

pub struct Cluster {
    pub(super) sender: Sender,
    pub(super) route: Arc<Route>,
    pub server: String,
    /// The warning that came with a read, by its path.
    read_warnings: RefCell<HashMap<String, String>>,
}

pub(super) struct Call<'a> {
    pub method: Method,
    pub path: &'a str,
    pub accept: &'static str,
    pub content_type: &'static str,
    pub body: Bytes,
    /// The answer's `kind` must end with one of these.
    pub kinds: &'a [&'a str],
}

impl Cluster {
    pub async fn connect(target: &Target, flags: &Connection) -> anyhow::Result<Cluster> {
        let config = &target.config;
        let url = &config.cluster_url;
        let (scheme, host) = (url.scheme_str().unwrap_or_default(), url.host().unwrap_or_default());
        let server = format!("{scheme}://{host}{}", url.port().map(|port| format!(":{port}")).unwrap_or_default());
        // kubectl sends no credentials in the clear.
        let (user, plugin) =
            if scheme == "https" { (config.auth_info.clone(), target.plugin.clone()) } else { Default::default() };
        let (credentials, identity) = Credentials::load(user, plugin).await?;
        let tls = tls::client_config(config, identity)?;
        let proxy = proxy::choose(url, target.proxy_url.as_deref(), |name| std::env::var(name).ok())?;
        let through = proxy.as_ref().map(|proxy| format!(" through the proxy {}", proxy.uri())).unwrap_or_default();
        let throttle = Throttle::new(flags.concurrency, flags.request_timeout);
        let route = Arc::new(Route { config: config.clone(), tls, proxy });
        let started = Instant::now();
        let transport = route.connect(throttle.timeout(0)).await;
        let transport = transport.with_context(|| format!("cannot reach the cluster at {server}{through}"))?;
        log::connection(&server, started);
        Ok(Cluster {
            sender: Sender { transport, credentials: Arc::new(credentials), throttle, server: server.clone() },
            route,
            server,
            read_warnings: RefCell::default(),
        })
    }

    pub fn concurrency(&self) -> usize {
        self.sender.throttle.concurrency()
    }

    pub(super) async fn get(&self, path: &str, accept: &'static str, kinds: &[&str]) -> Result<Json, Error> {
        let call = Call { method: Method::GET, path, accept, content_type: JSON, body: Bytes::new(), kinds };
        Ok(self.send(call).await?.object)
    }

    pub(super) async fn get_as<T: DeserializeOwned>(
        &self,
        path: &str,
        accept: &'static str,
        kind: &str,
    ) -> Result<T, Error> {
        serde_json::from_slice(self.get(path, accept, &[kind]).await?.bytes()).map_err(|_| self.unexpected_answer())
    }

    pub(super) fn unexpected_answer(&self) -> Error {
        Error::NoAnswer(format!("{} answered, but the answer is not from an API server", self.server))
    }

    pub(super) async fn send(&self, call: Call<'_>) -> Result<Answer, Error> {
        let request = Request::builder()
            .method(call.method)
            .uri(call.path)
            .header(USER_AGENT, AGENT)
            .header(ACCEPT, call.accept)
            .header(CONTENT_TYPE, call.content_type)
            .body(Full::new(call.body))
            .map_err(|error| Error::NoAnswer(format!("cannot make the request: {error}")))?;
        let accept = |response: Response<Bytes>| {
            if request.method() == Method::GET
                && let Some(warning) = warnings(response.headers()).pop()
            {
                self.read_warnings.borrow_mut().insert(request.uri().path().to_owned(), warning);
            }
            self.accept(response, call.kinds)
        };
        self.sender.send(&request, accept).await?
    }

    /// What the server said when the object was read or listed. It warns of a read only if the API is deprecated.
    pub fn deprecation(&self, address: &Address) -> Option<String> {
        let warnings = self.read_warnings.borrow();
        warnings.get(&address.path()).or_else(|| warnings.get(&address.api.path(address.namespace.as_deref()))).cloned()
    }

    /// The outer error is a transient fault, for which the request is retried.
    fn accept(&self, response: Response<Bytes>, kinds: &[&str]) -> Result<Result<Answer, Error>, String> {
        if !response.status().is_success() {
            return self.sender.failure(&response).map(Err);
        }
        if !has_kind(response.body(), kinds) {
            return Err(self.unexpected_answer().to_string());
        }
        let warnings = warnings(response.headers());
        Ok(Ok(Answer { object: Json::from_checked(response.into_body()), warnings }))
    }
}

/// A login page or a gateway may answer 200 too.
fn has_kind(body: &[u8], endings: &[&str]) -> bool {
    #[derive(Deserialize)]
    struct Envelope {
        #[serde(default)]
        kind: String,
    }
    let envelope = serde_json::from_slice::<Envelope>(body);
    envelope.is_ok_and(|Envelope { kind }| endings.iter().any(|ending| kind.ends_with(ending)))
}

/// The texts of headers of the form `299 - "text"`.
fn warnings(headers: &HeaderMap) -> Vec<String> {
    let text = |header: &HeaderValue| {
        let quoted = header.as_bytes().splitn(3, |&byte| byte == b' ').nth(2)?;
        serde_json::Deserializer::from_slice(quoted).into_iter().next()?.ok()
    };
    headers.get_all(WARNING).iter().filter_map(text).collect()
}
