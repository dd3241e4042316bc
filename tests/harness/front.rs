//! A TLS server on loopback with the API server's certificate: a front end that injects faults, or a webhook.

use std::convert::Infallible;
use std::sync::{Arc, Mutex};

use base64::prelude::*;
use bytes::Bytes;
use futures_util::stream;
use http::{Request, Response};
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full, StreamBody};
use hyper::body::{Frame, Incoming};
use hyper_util::client::legacy::Client;
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::server::conn::auto;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use serde_json::{Value, json};
use tokio::runtime::Runtime;
use tokio::sync::mpsc;

use super::Scene;

pub enum Reply {
    Forward,
    Json(Value),
    /// A `Status` with this code; a 429 has `Retry-After`.
    Status(u16),
    Refusal(u16, &'static str),
    ResetStream,
    DropConnection,
    /// Forwards the request, and then sends GOAWAY.
    GoAway,
    Stall,
    CutBody,
}

pub struct Front {
    pub url: String,
    /// The method and the URI of each request, and the number of its connection.
    pub log: Arc<Mutex<Vec<(String, usize)>>>,
    _runtime: Runtime,
}

type Body = UnsyncBoxBody<Bytes, &'static str>;

fn whole(bytes: impl Into<Bytes>) -> Body {
    Full::new(bytes.into()).map_err(|never: Infallible| match never {}).boxed_unsync()
}

impl Front {
    /// Also writes the kubeconfig `front`, which leads through it.
    pub fn start(scene: &Scene, decide: impl Fn(&mut Request<Bytes>) -> Reply + Send + Sync + 'static) -> Front {
        Front::with(scene, &["h2", "http/1.1"], scene.sandbox.folder.join("certs/apiserver"), decide)
    }

    /// `identity` is the path of a certificate and its key, less `.crt` and `.key`.
    pub fn with(
        scene: &Scene,
        protocols: &[&str],
        identity: std::path::PathBuf,
        decide: impl Fn(&mut Request<Bytes>) -> Reply + Send + Sync + 'static,
    ) -> Front {
        let certificates = |path| CertificateDer::pem_file_iter(path).unwrap().map(Result::unwrap).collect::<Vec<_>>();
        #[expect(deprecated, reason = "ring is the provider that kube brings")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let key = PrivateKeyDer::from_pem_file(identity.with_extension("key")).unwrap();
        let server = rustls::ServerConfig::builder_with_provider(provider.clone())
            .with_safe_default_protocol_versions()
            .unwrap();
        let mut server =
            server.with_no_client_auth().with_single_cert(certificates(identity.with_extension("crt")), key).unwrap();
        server.alpn_protocols = protocols.iter().map(|name| name.as_bytes().to_vec()).collect();
        let acceptor = tokio_rustls::TlsAcceptor::from(Arc::new(server));
        let mut roots = rustls::RootCertStore::empty();
        roots.add_parsable_certificates(certificates(scene.sandbox.folder.join("certs/apiserver.crt")));
        let tls = rustls::ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions().unwrap();
        let tls = tls.with_root_certificates(roots).with_no_client_auth();
        let connector =
            hyper_rustls::HttpsConnectorBuilder::new().with_tls_config(tls).https_only().enable_http1().build();
        let client = Client::builder(TokioExecutor::new()).build::<_, Body>(connector);

        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build().unwrap();
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("https://{}", listener.local_addr().unwrap());
        let log = Arc::<Mutex<Vec<_>>>::default();
        let shared = Arc::new((decide, client, scene.sandbox.server().to_owned(), log.clone()));
        runtime.spawn(async move {
            for number in 0.. {
                let (socket, _) = listener.accept().await.unwrap();
                socket.set_nodelay(true).unwrap();
                let (acceptor, shared) = (acceptor.clone(), shared.clone());
                let (end, mut ended) = mpsc::unbounded_channel();
                let service = hyper::service::service_fn(move |request: Request<Incoming>| {
                    let (shared, end) = (shared.clone(), end.clone());
                    async move {
                        let (decide, client, upstream, log) = &*shared;
                        let (head, body) = request.into_parts();
                        let mut request = Request::from_parts(head, body.collect().await.map_err(|_| "cut off")?.to_bytes());
                        log.lock().unwrap().push((format!("{} {}", request.method(), request.uri().path_and_query().unwrap()), number));
                        let reply = decide(&mut request);
                        let answer = |code: u16, body: &Value| {
                            let response = Response::builder().status(code).header("content-type", "application/json");
                            let response = if code == 429 { response.header("retry-after", "1") } else { response };
                            Ok(response.body(whole(body.to_string())).unwrap())
                        };
                        match &reply {
                            Reply::Json(body) => return answer(200, body),
                            Reply::Status(code) => return answer(*code, &json!({"kind": "Status", "code": code, "message": "injected fault"})),
                            Reply::Refusal(code, message) => return answer(*code, &json!({"kind": "Status", "message": message})),
                            Reply::ResetStream => return Err("reset"),
                            Reply::Stall => std::future::pending().await,
                            Reply::DropConnection | Reply::GoAway => drop(end.send(matches!(reply, Reply::GoAway))),
                            Reply::Forward | Reply::CutBody => {}
                        }
                        *request.uri_mut() = format!("{upstream}{}", request.uri().path_and_query().unwrap()).parse().unwrap();
                        *request.version_mut() = http::Version::HTTP_11;
                        let (mut head, body) = client.request(request.map(whole)).await.map_err(|_| "upstream")?.into_parts();
                        head.headers.remove("transfer-encoding");
                        let bytes = body.collect().await.map_err(|_| "upstream")?.to_bytes();
                        let half = stream::iter([Ok(Frame::data(bytes.slice(..bytes.len() / 2))), Err("cut")]);
                        Ok(Response::from_parts(head, if matches!(reply, Reply::CutBody) { StreamBody::new(half).boxed_unsync() } else { whole(bytes) }))
                    }
                });
                tokio::spawn(async move {
                    let Ok(socket) = acceptor.accept(socket).await else { return };
                    let builder = auto::Builder::new(TokioExecutor::new());
                    let mut connection = std::pin::pin!(builder.serve_connection(TokioIo::new(socket), service));
                    loop {
                        tokio::select! {
                            _ = connection.as_mut() => return,
                            Some(gently) = ended.recv() => if gently { connection.as_mut().graceful_shutdown() } else { return },
                        }
                    }
                });
            }
        });
        scene.write_kubeconfig("front", |config| config["clusters"][0]["cluster"]["server"] = url.as_str().into());
        Front { url, log, _runtime: runtime }
    }
}

impl Reply {
    /// The answer to an admission review.
    pub fn admission(review: &Value, mut response: Value) -> Reply {
        response["uid"] = review["request"]["uid"].clone();
        Reply::Json(json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response}))
    }
}

impl Front {
    /// Makes this a `Mutating` or `Validating` webhook for the scene, and repeats `request` until it is called.
    pub fn register(&self, scene: &Scene, kind: &str, resource: &str, request: &str) {
        let authority = std::fs::read(scene.sandbox.folder.join("certs/apiserver.crt")).unwrap();
        let webhook = json!({
            "name": "test.example.com", "sideEffects": "None", "admissionReviewVersions": ["v1"],
            "clientConfig": {"url": self.url, "caBundle": BASE64_STANDARD.encode(authority)},
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "$NS"}},
            "rules": [{"apiGroups": ["*"], "apiVersions": ["*"], "operations": ["CREATE", "UPDATE"], "resources": [resource]}],
        });
        let kind = format!("{kind}WebhookConfiguration");
        let configuration = json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind, "metadata": {"name": "$NS"}, "webhooks": [webhook]});
        scene.write("webhook.json", &configuration.to_string());
        scene.must("k create -f webhook.json");
        let is_called = |_| {
            scene.run(request);
            !self.log.lock().unwrap().is_empty()
        };
        assert!((0..200).any(is_called), "the webhook was never called");
    }
}
