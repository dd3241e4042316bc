//! Serves a scene's charts on loopback, as a chart repository and as an OCI registry.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::sync::{Arc, Mutex};

use serde_json::json;

use super::Scene;

const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";

pub struct Registry {
    /// With the port.
    pub host: String,
    /// The method and path of each request, and then its `Authorization`.
    pub log: Arc<Mutex<Vec<String>>>,
}

pub fn digest(bytes: &[u8]) -> String {
    let hash = ring::digest::digest(&ring::digest::SHA256, bytes);
    hash.as_ref().iter().fold("sha256:".to_owned(), |text, byte| format!("{text}{byte:02x}"))
}

impl Registry {
    /// With `wants_login`, it refuses each request that has no `Authorization`.
    pub fn start(scene: &Scene, wants_login: bool) -> Registry {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let registry = Registry { host: listener.local_addr().unwrap().to_string(), log: Arc::default() };
        let (folder, log) = (scene.folder.join("served"), registry.log.clone());
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let (folder, log) = (folder.clone(), log.clone());
                std::thread::spawn(move || answer(stream, &folder, wants_login, &log));
            }
        });
        registry
    }

    /// Publishes the folder `chart` at this version, also as `oci://HOST/chart`.
    pub fn publish(scene: &Scene, version: &str) {
        scene.must(&format!("helm package chart --version {version} -d served; helm repo index served"));
        let store = |folder: &str, name: Option<&str>, bytes: &[u8]| {
            let folder = scene.folder.join("served/v2/chart").join(folder);
            std::fs::create_dir_all(&folder).unwrap();
            std::fs::write(folder.join(name.unwrap_or(&digest(bytes))), bytes).unwrap();
        };
        let blob = |media_type: &str, bytes: &[u8]| {
            store("blobs", None, bytes);
            json!({"mediaType": format!("application/vnd.cncf.helm.{media_type}"), "digest": digest(bytes), "size": bytes.len()})
        };
        let archive = std::fs::read(scene.folder.join(format!("served/chart-{version}.tgz"))).unwrap();
        let config = blob("config.v1+json", json!({"name": "chart", "version": version}).to_string().as_bytes());
        let layers = [blob("chart.content.v1.tar+gzip", &archive)];
        let manifest = json!({"schemaVersion": 2, "mediaType": MANIFEST, "config": config, "layers": layers});
        for name in [Some(version), None] {
            store("manifests", name, manifest.to_string().as_bytes());
        }
        store("tags", Some("list"), json!({"name": "chart", "tags": [version]}).to_string().as_bytes());
    }
}

fn answer(mut stream: TcpStream, folder: &Path, wants_login: bool, log: &Mutex<Vec<String>>) -> Option<()> {
    let lines = BufReader::new(&stream).lines().map_while(Result::ok);
    let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
    let (method, rest) = head.first()?.split_once(" /")?;
    let path = rest.split([' ', '?']).next()?;
    let login = head.iter().find_map(|line| line.strip_prefix("Authorization: "));
    log.lock().unwrap().push(format!("{method} /{path} {}", login.unwrap_or_default()));
    let (status, body) = match std::fs::read(folder.join(path)) {
        _ if wants_login && login.is_none() => {
            ("401 Unauthorized\r\nWWW-Authenticate: Basic realm=\"charts\"", Vec::new())
        }
        Ok(body) => ("200 OK", body),
        Err(_) if path == "v2/" => ("200 OK", Vec::new()),
        Err(_) => ("404 Not Found", Vec::new()),
    };
    let media_type = if path.contains("/manifests/") { MANIFEST } else { "application/octet-stream" };
    let headers =
        format!("Content-Type: {media_type}\r\nDocker-Content-Digest: {}\r\nConnection: close", digest(&body));
    write!(stream, "HTTP/1.1 {status}\r\n{headers}\r\nContent-Length: {}\r\n\r\n", body.len()).ok()?;
    stream.write_all(if method == "HEAD" { &[] } else { &body }).ok()
}
