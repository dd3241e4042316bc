//! One HTTP/2 connection to the server, or a pool of them where a front end speaks only HTTP/1.1.

use std::io::ErrorKind;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow};
use bytes::Bytes;
use futures_util::future::Either;
use http::{Request, Response, Uri};
use http_body_util::Full;
use hyper::body::Incoming;
use hyper_rustls::{FixedServerNameResolver, HttpsConnectorBuilder, MaybeHttpsStream};
use hyper_util::client::legacy::connect::proxy::{SocksV5, Tunnel};
use hyper_util::client::legacy::connect::{Connection, HttpConnector};
use hyper_util::client::legacy::{Client, Error};
use hyper_util::client::proxy::matcher::Intercept;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use kube::Config;
use kube::client::ConfigExt;
use rustls::ClientConfig;
use tokio::net::TcpStream;
use tower::util::BoxCloneSyncService;
use tower::{BoxError, ServiceBuilder, ServiceExt};
use tower_http::decompression::{DecompressionBody, DecompressionLayer};

pub type Transport = BoxCloneSyncService<Request<Full<Bytes>>, Response<DecompressionBody<Incoming>>, Error>;
type Dialer = BoxCloneSyncService<Uri, MaybeHttpsStream<TokioIo<TcpStream>>, BoxError>;

const CONNECT_ATTEMPTS: usize = 6;
/// A server that is nearer than this is reached sooner without gzip.
const NEARBY_HANDSHAKE: Duration = Duration::from_millis(20);
const PING: Duration = Duration::from_secs(5);

/// All that it takes to open a connection.
pub struct Route {
    pub config: Config,
    pub tls: ClientConfig,
    pub proxy: Option<Intercept>,
}

impl Route {
    pub async fn connect(&self, timeout: Duration) -> Result<Transport> {
        connect(&self.config, self.tls.clone(), self.proxy.clone(), timeout).await
    }
}

async fn connect(config: &Config, tls: ClientConfig, proxy: Option<Intercept>, timeout: Duration) -> Result<Transport> {
    let mut builder = HttpsConnectorBuilder::new().with_tls_config(tls.clone()).https_or_http();
    if let Some(name) = config.tls_server_name.clone() {
        let name = name.try_into().context("tls-server-name is not a host name")?;
        builder = builder.with_server_name_resolver(FixedServerNameResolver::new(name));
    }
    let connector = builder.enable_all_versions().wrap_connector(dialer(tls, proxy, timeout));

    // Connecting first tells the protocol. Until it is known, every request would open a connection of its own.
    let started = Instant::now();
    let mut attempts = 0;
    let first = loop {
        attempts += 1;
        match tokio::time::timeout(timeout, connector.clone().oneshot(config.cluster_url.clone())).await {
            Ok(Ok(stream)) => break stream,
            Ok(Err(error)) if attempts == CONNECT_ATTEMPTS || !was_cut_off(&*error) => {
                return Err(anyhow!(describe(&*error)));
            }
            Err(_) if attempts > 1 => return Err(anyhow!("no answer within {timeout:?}")),
            _ => {}
        }
    };
    let compress = !config.disable_compression && started.elapsed() > NEARBY_HANDSHAKE;
    let speaks_http2 = first.connected().is_negotiated_h2();
    let first = Arc::new(Mutex::new(Some(first)));
    let connector = tower::service_fn(move |uri: Uri| {
        let (first, connector) = (first.lock().expect("no holder panics").take(), connector.clone());
        first.map_or_else(
            || Either::Right(connector.oneshot(uri)),
            |stream| Either::Left(std::future::ready(Ok(stream))),
        )
    });

    let client = Client::builder(TokioExecutor::new())
        .timer(TokioTimer::new())
        .http2_only(speaks_http2)
        .http2_initial_stream_window_size(16 << 20)
        .http2_initial_connection_window_size(64 << 20)
        .http2_max_frame_size(1 << 20)
        .http2_keep_alive_interval(PING)
        .http2_keep_alive_timeout(PING * 3)
        .build(connector);
    let layers = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .layer(DecompressionLayer::new().gzip(compress))
        .layer(config.extra_headers_layer().context("cannot send the name to impersonate")?);
    Ok(Transport::new(layers.service(client)))
}

fn dialer(tls: ClientConfig, proxy: Option<Intercept>, timeout: Duration) -> Dialer {
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    tcp.set_connect_timeout(Some(timeout));
    let Some(proxy) = proxy else {
        return Dialer::new(tcp.map_response(MaybeHttpsStream::Http).map_err(BoxError::from));
    };
    if proxy.uri().scheme_str().is_some_and(|scheme| scheme.starts_with("socks")) {
        let mut socks = SocksV5::new(proxy.uri().clone(), tcp);
        if let Some((user, password)) = proxy.raw_auth() {
            socks = socks.with_auth(user.into(), password.into());
        }
        return Dialer::new(socks.map_response(MaybeHttpsStream::Http).map_err(BoxError::from));
    }
    let to_proxy = HttpsConnectorBuilder::new().with_tls_config(tls).https_or_http().enable_http1().wrap_connector(tcp);
    let mut tunnel = Tunnel::new(proxy.uri().clone(), to_proxy);
    if let Some(authorization) = proxy.basic_auth() {
        tunnel = tunnel.with_auth(authorization.clone());
    }
    Dialer::new(tunnel.map_err(BoxError::from))
}

type Cause = dyn std::error::Error + 'static;

/// `io::Error::source` skips the error that it wraps.
fn causes(error: &Cause) -> impl Iterator<Item = &Cause> {
    std::iter::successors(Some(error), |&error| match error.downcast_ref::<std::io::Error>() {
        Some(io) => io.get_ref().map(|inner| inner as &Cause),
        None => error.source(),
    })
}

fn was_cut_off(error: &Cause) -> bool {
    let mut kinds = causes(error).filter_map(|cause| cause.downcast_ref::<std::io::Error>()).map(std::io::Error::kind);
    kinds.any(|kind| matches!(kind, ErrorKind::ConnectionReset | ErrorKind::UnexpectedEof | ErrorKind::BrokenPipe))
}

/// The innermost cause: the layers around it only name libraries.
pub fn describe(error: &Cause) -> String {
    causes(error).last().unwrap_or(error).to_string()
}
