//! A mock of GitHub and GitLab on loopback: a release's downloads, and the comments of one pull request.

use std::path::Path;
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use http::{Request, Response};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use serde_json::{Value, json};

use super::Scene;

const GITHUB: &str = "/api/repos/team/shop/issues";
const GITLAB: &str = "/api/v4/projects/3/merge_requests/7/notes";

pub struct Forge {
    pub url: String,
    /// Each has the keys of both APIs.
    pub comments: Arc<Mutex<Vec<Value>>>,
}

impl Forge {
    /// Downloads come from the scene's folder `dist`. Only the token `t0ken` may use the API.
    pub fn start(scene: &Scene) -> Forge {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let forge = Forge { url: format!("http://{}", listener.local_addr().unwrap()), comments: Arc::default() };
        let (downloads, comments) = (scene.folder.join("dist"), forge.comments.clone());
        let serve = async move {
            let listener = tokio::net::TcpListener::from_std(listener).unwrap();
            while let Ok((socket, _)) = listener.accept().await {
                let service = service_fn(|request| answer(request, &downloads, &comments));
                http1::Builder::new().serve_connection(TokioIo::new(socket), service).await.ok();
            }
        };
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        std::thread::spawn(move || runtime.block_on(serve));
        forge
    }

    pub fn add_comment_of_stranger(&self, body: &str) {
        let mut comments = self.comments.lock().unwrap();
        let id = comments.len();
        comments.push(json!({"id": id, "body": body, "user": {"id": 2, "type": "User"}, "author": {"id": 2}}));
    }

    /// The text of each comment that was posted with the token.
    pub fn posted(&self) -> Vec<String> {
        let comments = self.comments.lock().unwrap();
        comments.iter().filter(|it| it["user"]["id"] == 1).map(|it| it["body"].as_str().unwrap().into()).collect()
    }
}

async fn answer(
    request: Request<Incoming>,
    downloads: &Path,
    comments: &Mutex<Vec<Value>>,
) -> Result<Response<Full<Bytes>>, hyper::Error> {
    let (head, body) = request.into_parts();
    let sent: Value = serde_json::from_slice(&body.collect().await?.to_bytes()).unwrap_or_default();
    let reply = |status, body: Vec<u8>| Ok(Response::builder().status(status).body(body.into()).unwrap());
    let (path, mut comments) = (head.uri.path(), comments.lock().unwrap());
    let release = concat!("/makers/helmdrift/releases/download/v", env!("CARGO_PKG_VERSION"), "/");
    if let Some(Ok(file)) = path.strip_prefix(release).map(|name| std::fs::read(downloads.join(name))) {
        return reply(200, file);
    }
    if head.headers.get("authorization").is_none_or(|value| value != "Bearer t0ken") {
        return reply(403, Vec::new());
    }
    let is_list = path == format!("{GITHUB}/7/comments") || path == GITLAB;
    let id_below = |parent: &str| path.strip_prefix(parent)?.strip_prefix('/')?.parse::<usize>().ok();
    let edited = match head.method.as_str() {
        "PATCH" => id_below(&format!("{GITHUB}/comments")),
        "PUT" => id_below(GITLAB),
        _ => None,
    };
    let answer = match (head.method.as_str(), edited) {
        // GitHub refuses this to the token of a workflow.
        ("GET", _) if path == "/api/v4/user" => json!({"id": 1}),
        ("GET", _) if is_list => {
            let page: usize = head.uri.query().unwrap().strip_prefix("per_page=100&page=").unwrap().parse().unwrap();
            json!(comments.chunks(100).nth(page - 1).unwrap_or_default())
        }
        ("POST", _) if is_list => {
            let id = comments.len();
            comments
                .push(json!({"id": id, "body": sent["body"], "user": {"id": 1, "type": "Bot"}, "author": {"id": 1}}));
            comments[id].clone()
        }
        (_, Some(id)) if comments[id]["user"]["id"] == 1 => {
            comments[id]["body"] = sent["body"].clone();
            comments[id].clone()
        }
        _ => return reply(403, Vec::new()),
    };
    reply(200, answer.to_string().into())
}
