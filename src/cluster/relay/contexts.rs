//! A read-only copy of the user's kubeconfig, for a program that chooses its own contexts.

use std::convert::Infallible;
use std::net::Ipv4Addr;
use std::rc::Rc;

use anyhow::{Context, Result};
use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http::{HeaderValue, Method, Request, Response, StatusCode};
use http_body_util::Full;
use hyper::body::Incoming;
use serde_json::{Value, json};
use tokio::net::TcpListener;

use super::{JSON, Relay, secret_prefix, serve_connections};
use crate::cluster::{Cluster, Connection, Error, Target};
use crate::task::Memo;

/// Stands for the cluster of a connection that names no context, such as a pod's own.
const UNNAMED: &str = "helmdrift";

/// Relays reads for every context. It connects to a cluster only once the program asks for it.
pub struct ReadOnlyContexts {
    /// It holds no credentials, but its URLs must be kept secret.
    pub kubeconfig: Value,
    listener: TcpListener,
    /// Each with the start of its paths.
    connections: Vec<(String, Connection)>,
    relays: Memo<String, Result<Rc<Relay>, String>>,
}

impl ReadOnlyContexts {
    pub async fn listen(base: &Connection) -> Result<ReadOnlyContexts> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.context("cannot listen on loopback")?;
        let current = base.context_in_use()?;
        let mut named: Vec<_> = base.contexts()?.into_iter().map(|(name, it)| (Some(name), it)).collect();
        if current.is_none() {
            named.push((None, base.namespace.clone()));
        }
        let (mut connections, mut contexts, mut clusters) = (Vec::new(), Vec::new(), Vec::new());
        for (context, namespace) in named {
            let (name, prefix) = (context.as_deref().unwrap_or(UNNAMED), secret_prefix()?);
            contexts.push(json!({"name": name, "context": {"cluster": name, "namespace": namespace}}));
            let server = format!("http://{}{prefix}", listener.local_addr()?);
            clusters.push(json!({"name": name, "cluster": {"server": server}}));
            connections.push((prefix, Connection { context, ..base.clone() }));
        }
        let kubeconfig = json!({
            "apiVersion": "v1", "kind": "Config", "current-context": current.as_deref().unwrap_or(UNNAMED),
            "contexts": contexts, "clusters": clusters,
        });
        Ok(ReadOnlyContexts { kubeconfig, listener, connections, relays: Memo::default() })
    }

    /// Ends only if it can accept no more connections.
    pub async fn serve(&self) -> Error {
        let answer = async |request| {
            Ok::<_, Infallible>(self.forward(request).await.unwrap_or_else(|it| refusal(StatusCode::BAD_GATEWAY, &it)))
        };
        serve_connections(&self.listener, &answer).await
    }

    async fn forward(&self, request: Request<Incoming>) -> Result<Response<Full<Bytes>>, String> {
        let known = self.connections.iter().find(|(prefix, _)| request.uri().path().starts_with(prefix));
        let Some((prefix, connection)) = known.filter(|_| request.method() == Method::GET) else {
            return Ok(refusal(StatusCode::FORBIDDEN, "under helmdrift, the cluster is read-only"));
        };
        let connect = async {
            let cluster = Cluster::connect(&Target::resolve(connection).await?, connection).await?;
            anyhow::Ok(Rc::new(Relay { prefix: prefix.clone(), ..Relay::new(&cluster)? }))
        };
        let relay = self.relays.get(prefix.clone(), async { connect.await.map_err(|it| format!("{it:#}")) }).await?;
        relay.forward(request).await.map_err(|error| error.to_string())
    }
}

fn refusal(code: StatusCode, message: &str) -> Response<Full<Bytes>> {
    let status =
        json!({"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": code.as_u16(), "message": message});
    let mut response = Response::new(status.to_string().into());
    *response.status_mut() = code;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(JSON));
    response
}
