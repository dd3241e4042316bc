//! A gateway that answers in place of the API server, in ways that no API server does.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Stdio};
use std::time::Duration;

use crate::harness::Scene;

/// `kubectl proxy`, which gives the gateways plain HTTP to forward to.
struct Upstream {
    process: Child,
    address: String,
}

impl Upstream {
    fn start(scene: &Scene) -> Upstream {
        let mut process = scene.command("exec kubectl proxy --port 0").stdout(Stdio::piped()).spawn().unwrap();
        let greeting = BufReader::new(process.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        Upstream { process, address: greeting.rsplit(' ').next().unwrap().to_owned() }
    }

    /// The URL of a gateway where `reply` answers each `method` request for the Deployment.
    fn gateway(
        &self,
        method: &'static str,
        reply: impl Fn(TcpStream) -> io::Result<()> + Send + Copy + 'static,
    ) -> String {
        let (listener, upstream) = (TcpListener::bind("127.0.0.1:0").unwrap(), self.address.clone());
        let url = format!("http://{}", listener.local_addr().unwrap());
        std::thread::spawn(move || {
            for mut client in listener.incoming().map(Result::unwrap) {
                let upstream = upstream.clone();
                std::thread::spawn(move || {
                    let (mut reader, mut line) = (BufReader::new(client.try_clone()?), String::new());
                    reader.read_line(&mut line)?;
                    if line.starts_with(method) && line.contains("/deployments") {
                        std::thread::spawn(move || io::copy(&mut reader, &mut io::sink()));
                        return reply(client);
                    }
                    let mut server = TcpStream::connect(upstream)?;
                    write!(server, "{line}Connection: close\r\n")?;
                    let mut to_server = server.try_clone()?;
                    std::thread::spawn(move || io::copy(&mut reader, &mut to_server));
                    io::copy(&mut server, &mut client).map(drop)
                });
            }
        });
        url
    }
}

impl Drop for Upstream {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

fn changed_release() -> Scene {
    let scene = Scene::installed(4, "@config c | a: b\n@web");
    scene.chart("@config c | a: c\n@web image: 'web:2'");
    scene
}

#[test]
fn a_gateways_own_answer_is_no_verdict() {
    let scene = changed_release();
    let upstream = Upstream::start(&scene);
    let page = "<html>Request denied: echoed</html>";
    for (code, body) in [(403, page), (404, page), (400, page), (200, page), (200, r#"{"message": "echoed"}"#)] {
        for method in ["GET", "PATCH"] {
            let url = upstream.gateway(method, move |mut client| {
                write!(client, "HTTP/1.1 {code} X\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{body}", body.len())
            });
            scene
                .run(&format!("piped --server {url} --request-timeout 300ms"))
                .expect(2, &["? Deployment web", "~ ConfigMap c", "not from an API server"])
                .lacks(&["would fail", "echoed"]);
        }
    }
}

#[test]
fn a_gateways_404_is_no_missing_object_to_lookup() {
    let scene = changed_release();
    let upstream = Upstream::start(&scene);
    let url = upstream.gateway("GET", |mut client| {
        client.write_all(b"HTTP/1.1 404 X\r\nContent-Length: 6\r\nConnection: close\r\n\r\n<html>")
    });
    scene.chart(r#"@config c | a: '{{ len (lookup "apps/v1" "Deployment" "$NS" "web") }}'"#);
    scene
        .run(&format!("drift upgrade app chart --server {url}"))
        .expect(2, &["helm could not read the cluster", "404"]);
}

#[test]
fn an_answer_that_drips_is_given_up() {
    let scene = changed_release();
    let upstream = Upstream::start(&scene);
    let url = upstream.gateway("GET", |mut client| {
        client.write_all(b"HTTP/1.1 200 OK\r\n\r\n{")?;
        loop {
            client.write_all(b" ")?;
            std::thread::sleep(Duration::from_millis(20));
        }
    });
    scene
        .run(&format!("piped --server {url} --request-timeout 300ms"))
        .expect(2, &["? Deployment web", "~ ConfigMap c", "did not arrive in full"]);
    scene.chart(r#"@config c | a: '{{ len (lookup "apps/v1" "Deployment" "$NS" "web") }}'"#);
    scene
        .run(&format!("drift upgrade app chart --server {url} --request-timeout 300ms"))
        .expect(2, &["helm could not read the cluster", "did not arrive in full"]);
}
