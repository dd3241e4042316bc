//! Sends one request, and retries transient errors with backoff.

use std::cell::RefCell;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Context;
use bytes::Bytes;
use http::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, RETRY_AFTER, USER_AGENT, WARNING};
use http::{HeaderMap, HeaderValue, Method, Request, Response};
use http_body_util::{BodyExt, Full};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use tokio::time::timeout;
use tower::ServiceExt;

use super::connect::credentials::Credentials;
use super::connect::transport::{self, Transport};
use super::connect::{proxy, tls};
use super::discovery::GroupVersion;
use super::throttle::Throttle;
use super::{Answer, Connection, Error, Reason, Status, Target};
use crate::manifest::Json;
use crate::task::Memo;

pub(super) const JSON: &str = "application/json";
const MAX_ANSWER_BYTES: usize = 512 << 20;

pub struct Cluster {
    transport: Transport,
    credentials: Credentials,
    throttle: Throttle,
    last_fault: RefCell<String>,
    pub(super) discovered: Memo<String, Result<Arc<GroupVersion>, Error>>,
    pub(super) counts: Memo<String, Result<usize, Error>>,
    pub server: String,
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

enum Miss {
    Stall,
    Broken(String),
}

impl Cluster {
    pub async fn connect(target: &Target, flags: &Connection) -> anyhow::Result<Cluster> {
        let config = &target.config;
        let url = &config.cluster_url;
        let (scheme, host) = (url.scheme_str().unwrap_or_default(), url.host().unwrap_or_default());
        let server = format!("{scheme}://{host}{}", url.port().map(|port| format!(":{port}")).unwrap_or_default());
        // kubectl sends no credentials in the clear.
        let user = if scheme == "https" { config.auth_info.clone() } else { Default::default() };
        let (credentials, identity) = Credentials::load(user).await?;
        let tls = tls::client_config(config, identity)?;
        let proxy = proxy::choose(url, target.proxy_url.as_deref(), |name| std::env::var(name).ok())?;
        let route = proxy.as_ref().map(|proxy| format!(" through the proxy {}", proxy.uri())).unwrap_or_default();
        let throttle = Throttle::new(flags.concurrency, flags.request_timeout);
        let transport = transport::connect(config, tls, proxy, throttle.timeout(0)).await;
        let transport = transport.with_context(|| format!("cannot reach the cluster at {server}{route}"))?;
        Ok(Cluster {
            transport,
            credentials,
            throttle,
            last_fault: RefCell::default(),
            discovered: Memo::default(),
            counts: Memo::default(),
            server,
        })
    }

    pub fn concurrency(&self) -> usize {
        self.throttle.concurrency()
    }

    pub async fn token(&self) -> Option<String> {
        self.credentials.token().await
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
        Error::NoAnswer(format!("{} does not answer as a Kubernetes API server does", self.server))
    }

    pub(super) async fn send(&self, call: Call<'_>) -> Result<Answer, Error> {
        let (mut attempts, mut stalls, mut spent) = (0, 0, Duration::ZERO);
        loop {
            let slot = self.throttle.slot().await;
            if self.throttle.has_given_up() {
                return Err(Error::NoAnswer(self.last_fault.borrow().clone()));
            }
            let authorization = self.credentials.authorization().await;
            let (sent, limit) = (Instant::now(), self.throttle.timeout(stalls));
            let (mut retry_after, mut is_throttled) = (None, false);
            let fault = match self.exchange(self.request(&call, authorization.clone())?, limit).await {
                Ok(response) if response.status().is_success() => {
                    if has_kind(response.body(), call.kinds) {
                        self.throttle.answered();
                        self.credentials.accepted(&authorization).await;
                        let warnings = warnings(response.headers());
                        return Ok(Answer { object: Json::from_checked(response.into_body()), warnings });
                    }
                    self.unexpected_answer().to_string()
                }
                Ok(response) if response.status() == 401 => match self.credentials.renew(&authorization).await {
                    Ok(true) => continue,
                    Ok(false) => {
                        return Err(Error::NoAnswer(format!(
                            "{} did not accept the credentials; log in again",
                            self.server
                        )));
                    }
                    Err(error) => return Err(Error::NoAnswer(format!("{error:#}"))),
                },
                Ok(response) => {
                    let code = response.status();
                    let status = Status::parse(code.as_u16(), response.body());
                    let may_pass = match &status {
                        Some(status) => matches!(status.reason, Reason::Throttled | Reason::Transient),
                        None => matches!(code.as_u16(), 408 | 429 | 500..),
                    };
                    // Any other body is a proxy's. It is not printed, as it may echo the request.
                    let from_proxy = || format!("{} answered {code}, and not as an API server does", self.server);
                    if !may_pass {
                        self.throttle.answered();
                        return Err(
                            status.map_or_else(|| Error::NoAnswer(from_proxy()), |it| Error::Refused(it.into()))
                        );
                    }
                    let seconds =
                        response.headers().get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse::<u16>().ok());
                    retry_after = seconds.map(|seconds| Duration::from_secs(seconds.into()));
                    is_throttled = code == 429;
                    status.map_or_else(from_proxy, |status| status.message)
                }
                Err(Miss::Stall) => {
                    stalls += 1;
                    format!("no answer from {} within {limit:?}", self.server)
                }
                Err(Miss::Broken(cause)) => format!("the connection to {} failed: {cause}", self.server),
            };
            self.throttle.failed(sent);
            self.last_fault.replace(fault.clone());
            if is_throttled {
                self.throttle.throttled(slot)
            } else {
                drop(slot)
            }
            attempts += 1;
            spent += sent.elapsed();
            let wait = self.throttle.backoff(attempts, spent, retry_after).ok_or(Error::NoAnswer(fault))?;
            spent += wait;
            tokio::time::sleep(wait).await;
        }
    }

    fn request(&self, call: &Call, authorization: Option<HeaderValue>) -> Result<Request<Full<Bytes>>, Error> {
        let mut request = Request::builder()
            .method(call.method.clone())
            .uri(call.path)
            .header(USER_AGENT, concat!("helmdrift/", env!("CARGO_PKG_VERSION")))
            .header(ACCEPT, call.accept)
            .header(CONTENT_TYPE, call.content_type);
        if let Some(authorization) = authorization {
            request = request.header(AUTHORIZATION, authorization);
        }
        request
            .body(Full::new(call.body.clone()))
            .map_err(|error| Error::NoAnswer(format!("cannot make the request: {error}")))
    }

    /// The limit is on silence, so that a large answer may take its time on a slow link.
    async fn exchange(&self, request: Request<Full<Bytes>>, limit: Duration) -> Result<Response<Bytes>, Miss> {
        let response = timeout(limit, self.transport.clone().oneshot(request)).await.map_err(|_| Miss::Stall)?;
        let (head, mut body) = response.map_err(|error| Miss::Broken(transport::describe(&error)))?.into_parts();
        let mut bytes = Vec::new();
        while let Some(frame) = timeout(limit, body.frame()).await.map_err(|_| Miss::Stall)? {
            let frame = frame.map_err(|error| Miss::Broken(transport::describe(&*error)))?;
            bytes.extend_from_slice(frame.data_ref().map_or(&[], |data| data));
            if bytes.len() > MAX_ANSWER_BYTES {
                return Err(Miss::Broken(format!("an answer is larger than {} MiB", MAX_ANSWER_BYTES >> 20)));
            }
        }
        Ok(Response::from_parts(head, bytes.into_boxed_slice().into()))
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
