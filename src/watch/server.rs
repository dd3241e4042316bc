//! Serves the metrics and the health checks.

use std::convert::Infallible;
use std::time::Duration;

use bytes::Bytes;
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use http::header::CONTENT_TYPE;
use http::{Request, Response, StatusCode};
use http_body_util::Full;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use tokio::net::TcpListener;
use tokio::time::{sleep, timeout};

use crate::report::prometheus::{self, ClusterMetrics};

/// With these limits, clients that never finish cannot take the file descriptors that the watches need.
const MOST_CONNECTIONS: usize = 128;
const LONGEST_CONNECTION: Duration = Duration::from_secs(10);

/// Never ends.
pub async fn serve(listener: TcpListener, metrics: impl Fn() -> ClusterMetrics) {
    let answer = |request: Request<Incoming>| {
        let (status, text) = match request.uri().path() {
            "/metrics" => (StatusCode::OK, prometheus::encode(vec![metrics()])),
            "/readyz" if !metrics().is_up => (StatusCode::SERVICE_UNAVAILABLE, "not watching the releases\n".into()),
            "/healthz" | "/readyz" => (StatusCode::OK, "ok\n".into()),
            _ => (StatusCode::NOT_FOUND, "there are /metrics, /healthz and /readyz\n".into()),
        };
        let response = Response::builder().status(status).header(CONTENT_TYPE, "text/plain; version=0.0.4");
        std::future::ready(Ok::<_, Infallible>(response.body(Full::<Bytes>::from(text)).expect("the header is fixed")))
    };
    let mut connections = FuturesUnordered::new();
    loop {
        tokio::select! {
            Some(_) = connections.next() => {}
            accepted = listener.accept(), if connections.len() < MOST_CONNECTIONS => match accepted {
                Ok((socket, _)) => {
                    let (socket, service) = (TokioIo::new(socket), service_fn(&answer));
                    let connection = http1::Builder::new().keep_alive(false).serve_connection(socket, service);
                    connections.push(timeout(LONGEST_CONNECTION, connection));
                }
                Err(_) => sleep(Duration::from_millis(100)).await,
            },
        }
    }
}
