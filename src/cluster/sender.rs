//! Sends one request with the user's credentials, and retries transient errors with backoff.

use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use http::header::{AUTHORIZATION, RETRY_AFTER};
use http::{Request, Response};
use http_body_util::{BodyExt, Full};
use tokio::time::timeout;
use tower::ServiceExt;

use super::connect::credentials::Credentials;
use super::connect::transport::{self, Transport};
use super::throttle::Throttle;
use super::{Error, Reason, Status};
use crate::log;

const MAX_ANSWER_BYTES: usize = 512 << 20;
/// An answer that arrives at least this fast may take longer than the timeout, as a large one does on a slow link.
const SLOWEST_BYTES_PER_SECOND: f64 = 8192.0;
/// How much longer. By default kube-apiserver itself ends a request after this time.
const MAX_EXTRA_TIME: Duration = Duration::from_secs(60);

pub(super) struct Sender {
    pub transport: Transport,
    pub credentials: Arc<Credentials>,
    pub throttle: Throttle,
    pub server: String,
}

enum Miss {
    Stall,
    Drip,
    Broken(String),
}

impl Sender {
    /// The same connection, with a queue of its own.
    pub fn separate(&self) -> Sender {
        Sender {
            transport: self.transport.clone(),
            credentials: self.credentials.clone(),
            throttle: self.throttle.separate(),
            server: self.server.clone(),
        }
    }

    /// `accept` reads an answer, or gives the fault for which the request is to be retried.
    pub async fn send<T>(
        &self,
        request: &Request<Full<Bytes>>,
        accept: impl Fn(Response<Bytes>) -> Result<T, String>,
    ) -> Result<T, Error> {
        let path = request.uri().path_and_query().map_or("", |path| path.as_str());
        let (mut attempts, mut stalls, mut spent) = (0, 0, Duration::ZERO);
        loop {
            let slot = self.throttle.slot().await;
            if let Some(fault) = self.throttle.reason_to_skip(path) {
                return Err(Error::NoAnswer(fault));
            }
            let authorization = self.credentials.authorization().await;
            let mut authorized = request.clone();
            if let Some(authorization) = &authorization {
                authorized.headers_mut().insert(AUTHORIZATION, authorization.clone());
            }
            let (sent, limit) = (Instant::now(), self.throttle.timeout(stalls));
            let (mut retry_after, mut is_throttled) = (None, false);
            let answer = self.exchange(authorized, limit).await;
            log::request(&self.server, request, answer.as_ref().ok().map(Response::status), sent);
            let fault = match answer {
                Ok(response) if response.status() == 401 => {
                    let renewed = self.credentials.renew(&authorization).await;
                    if renewed.map_err(|error| Error::NoAnswer(format!("{error:#}")))? {
                        continue;
                    }
                    return Err(Error::NoAnswer(format!(
                        "{} did not accept the credentials; log in again",
                        self.server
                    )));
                }
                Ok(response) => {
                    let code = response.status();
                    let seconds =
                        response.headers().get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse::<u16>().ok());
                    retry_after = seconds.map(|seconds| Duration::from_secs(seconds.into()));
                    is_throttled = code == 429;
                    match accept(response) {
                        Ok(answer) => {
                            self.throttle.answered();
                            if code.is_success() {
                                self.credentials.accepted(&authorization).await;
                            }
                            return Ok(answer);
                        }
                        Err(fault) => fault,
                    }
                }
                Err(Miss::Stall) => {
                    stalls += 1;
                    format!("no answer from {} within {limit:?}", self.server)
                }
                Err(Miss::Drip) => {
                    stalls += 1;
                    format!("an answer from {} did not arrive in full within {limit:?}", self.server)
                }
                Err(Miss::Broken(cause)) => format!("the connection to {} failed: {cause}", self.server),
            };
            self.throttle.failed(path, sent, &fault);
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

    /// What an error status means. `Err` is a transient fault, for which the request is to be retried.
    pub fn failure(&self, response: &Response<Bytes>) -> Result<Error, String> {
        let code = response.status();
        match Status::parse(code.as_u16(), response.body()) {
            Some(status) if matches!(status.reason, Reason::Throttled | Reason::Transient) => Err(status.message),
            Some(status) => Ok(Error::Refused(status.into())),
            None => {
                // The body is a proxy's. It is not printed, as it may echo the request.
                let fault = format!("{} answered {code}, but the answer is not from an API server", self.server);
                if matches!(code.as_u16(), 408 | 429 | 500..) { Err(fault) } else { Ok(Error::NoAnswer(fault)) }
            }
        }
    }

    /// `limit` is the longest silence. It is also the time for the whole body, which each byte extends a little.
    async fn exchange(&self, request: Request<Full<Bytes>>, limit: Duration) -> Result<Response<Bytes>, Miss> {
        let response = timeout(limit, self.transport.clone().oneshot(request)).await.map_err(|_| Miss::Stall)?;
        let (head, mut body) = response.map_err(|error| Miss::Broken(transport::describe(&error)))?.into_parts();
        let (started, mut bytes) = (Instant::now(), Vec::new());
        loop {
            let extra = Duration::from_secs_f64(bytes.len() as f64 / SLOWEST_BYTES_PER_SECOND).min(MAX_EXTRA_TIME);
            let left = (limit + extra).saturating_sub(started.elapsed());
            let Some(frame) = timeout(left.min(limit), body.frame()).await.map_err(|_| Miss::Drip)? else {
                return Ok(Response::from_parts(head, bytes.into_boxed_slice().into()));
            };
            let frame = frame.map_err(|error| Miss::Broken(transport::describe(&*error)))?;
            bytes.extend_from_slice(frame.data_ref().map_or(&[], |data| data));
            if bytes.len() > MAX_ANSWER_BYTES {
                return Err(Miss::Broken(format!("an answer is larger than {} MiB", MAX_ANSWER_BYTES >> 20)));
            }
        }
    }
}
