//! Lets another program read the cluster through helmdrift's own connection, by a server on loopback.
//!
//! Helm has no timeout for `lookup`, and from outside a stalled request looks like a slow download. Relayed, its
//! requests have helmdrift's timeouts, proxy and identity. It gets no credentials, runs no exec plugin and cannot write.

mod contexts;
mod discovery;

use std::convert::Infallible;
use std::io;
use std::net::Ipv4Addr;
use std::sync::Arc;

use base64::prelude::*;
use bytes::Bytes;
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use http::header::{ACCEPT, CONTENT_TYPE, ETAG, IF_NONE_MATCH, RETRY_AFTER, USER_AGENT};
use http::{HeaderMap, HeaderName, HeaderValue, Method, Request, Response, StatusCode};
use http_body_util::Full;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::net::TcpListener;
use tokio::sync::mpsc;

pub use contexts::ReadOnlyContexts;

use super::client::JSON;
use super::sender::Sender;
use super::{Api, Cluster, Error};

pub struct Relay {
    sender: Sender,
    /// Every path must start with this random text, as other users of the machine can reach the port.
    prefix: String,
    /// Kinds that the program is to find although the server does not have them yet.
    pub added_apis: Vec<Arc<Api>>,
}

impl Relay {
    pub fn new(cluster: &Cluster) -> io::Result<Relay> {
        Ok(Relay { sender: cluster.sender.separate(), prefix: secret_prefix()?, added_apis: Vec::new() })
    }

    /// The URL for a kubeconfig, which must be kept secret, and the server. That ends only when a request gets no answer.
    pub async fn listen(&self) -> io::Result<(String, impl Future<Output = Error>)> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        Ok((format!("http://{}{}", listener.local_addr()?, self.prefix), self.serve(listener)))
    }

    async fn serve(&self, listener: TcpListener) -> Error {
        let (faults, mut first_fault) = mpsc::unbounded_channel();
        let answer = async |request| match self.forward(request).await {
            Ok(response) => Ok::<_, Infallible>(response),
            Err(error) => {
                let _ = faults.send(error);
                // Any answer would let the program go on without the data.
                std::future::pending().await
            }
        };
        tokio::select! {
            Some(error) = first_fault.recv() => error,
            error = serve_connections(&listener, &answer) => error,
        }
    }

    async fn forward(&self, request: Request<Incoming>) -> Result<Response<Full<Bytes>>, Error> {
        let path = request.uri().path_and_query().and_then(|path| path.as_str().strip_prefix(&self.prefix));
        let uri = path.filter(|path| path.starts_with('/')).and_then(|path| path.parse().ok());
        let mut response = Response::default();
        let Some(uri) = uri.filter(|_| request.method() == Method::GET) else {
            *response.status_mut() = StatusCode::FORBIDDEN;
            return Ok(response);
        };
        let mut read = Request::default();
        *read.uri_mut() = uri;
        *read.headers_mut() = only(request.headers(), [ACCEPT, IF_NONE_MATCH, USER_AGENT]);
        let is_extended = discovery::is_extended(read.uri().path(), &self.added_apis);
        if is_extended {
            // Without its own Accept header, the program gets the simple form of discovery that every server has.
            read.headers_mut().remove(IF_NONE_MATCH);
            read.headers_mut().insert(ACCEPT, HeaderValue::from_static(JSON));
        }
        let path = read.uri().path();
        let (head, body) = self.sender.send(&read, |answer| self.accept(path, answer)).await??.into_parts();
        if is_extended {
            response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(JSON));
            *response.body_mut() = discovery::extend(path, &body, &self.added_apis).to_string().into();
            return Ok(response);
        }
        *response.status_mut() = head.status;
        *response.headers_mut() = only(&head.headers, [CONTENT_TYPE, ETAG, RETRY_AFTER]);
        *response.body_mut() = Full::new(body);
        Ok(response)
    }

    /// Passes on only the API server's final answer. `lookup` would take a proxy's 404 for a missing object.
    fn accept(&self, path: &str, answer: Response<Bytes>) -> Result<Result<Response<Bytes>, Error>, String> {
        let code = answer.status();
        // Helm judges discovery itself: it goes on when /apis/metrics.k8s.io/v1beta1 is down. And there the API
        // server's own 404 is plain text.
        let is_discovery =
            path.starts_with("/apis/") && path.matches('/').count() <= 3 || path.starts_with("/openapi/");
        if code.is_success() || code == StatusCode::NOT_MODIFIED || is_discovery {
            return Ok(Ok(answer));
        }
        match self.sender.failure(&answer)? {
            Error::Refused(_) => Ok(Ok(answer)),
            error => Ok(Err(error)),
        }
    }
}

fn secret_prefix() -> io::Result<String> {
    let mut secret = [0; 18];
    getrandom::fill(&mut secret).map_err(|error| io::Error::other(error.to_string()))?;
    Ok(format!("/{}", BASE64_URL_SAFE.encode(secret)))
}

/// Ends only if it can accept no more connections.
async fn serve_connections<F>(listener: &TcpListener, answer: &impl Fn(Request<Incoming>) -> F) -> Error
where
    F: Future<Output = Result<Response<Full<Bytes>>, Infallible>>,
{
    let mut connections = FuturesUnordered::new();
    loop {
        tokio::select! {
            Some(_) = connections.next() => {}
            accepted = listener.accept() => match accepted {
                Ok((socket, _)) => {
                    let _ = socket.set_nodelay(true);
                    connections.push(http1::Builder::new().serve_connection(TokioIo::new(socket), service_fn(answer)));
                }
                Err(error) => return Error::NoAnswer(format!("cannot accept a connection on loopback: {error}")),
            },
        }
    }
}

fn only(headers: &HeaderMap, names: [HeaderName; 3]) -> HeaderMap {
    names.into_iter().filter_map(|name| headers.get(&name).cloned().map(|value| (name, value))).collect()
}
