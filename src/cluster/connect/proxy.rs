//! Chooses the proxy as Go does: the cluster's `proxy-url`, else the environment.

use std::net::IpAddr;

use anyhow::{Context, Result};
use http::Uri;
use hyper_util::client::proxy::matcher::{Intercept, Matcher};

pub fn choose(
    server: &Uri,
    proxy_url: Option<&str>,
    variable: impl Fn(&str) -> Option<String>,
) -> Result<Option<Intercept>> {
    if let Some(url) = proxy_url {
        let proxy = Matcher::builder().all(url).build_lossy().intercept(server);
        return proxy.map(Some).context("the cluster's proxy-url is not an http, https or socks5 URL");
    }
    let host = server.host().unwrap_or_default().trim_matches(['[', ']']);
    if host == "localhost" || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback()) {
        return Ok(None);
    }
    let either_case = |name: &str| {
        [name, &name.to_lowercase()]
            .into_iter()
            .filter_map(&variable)
            .find(|value| !value.is_empty())
            .unwrap_or_default()
    };
    let (name, default_port) =
        if server.scheme_str() == Some("http") { ("HTTP_PROXY", 80) } else { ("HTTPS_PROXY", 443) };
    // Unlike curl, whose rules the matcher has, Go knows `host:port` and `*.domain`.
    let port = format!(":{}", server.port_u16().unwrap_or(default_port));
    let exempt = either_case("NO_PROXY");
    let exempt = exempt.split(',').map(str::trim).filter(|entry| !entry.is_empty()).map(|entry| {
        let entry = entry.strip_suffix(&port).unwrap_or(entry).trim_matches(['[', ']']);
        entry.strip_prefix("*.").unwrap_or(entry)
    });
    let exempt: Vec<_> = exempt.collect();
    if exempt.contains(&"*") {
        return Ok(None);
    }
    Ok(Matcher::builder().all(either_case(name)).no(exempt.join(",")).build_lossy().intercept(server))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_proxied(server: &str, proxy_url: Option<&str>, no_proxy: &str) -> bool {
        let variable = |name: &str| match name {
            "https_proxy" => Some("proxy.example.com:3128".to_owned()),
            "NO_PROXY" => Some(no_proxy.to_owned()),
            _ => None,
        };
        choose(&server.parse().unwrap(), proxy_url, variable).unwrap().is_some()
    }

    #[test]
    fn no_proxy_follows_go() {
        for exempt in
            ["example.com", ".example.com", "*.example.com", "other, example.com,", "api.example.com:6443", "*"]
        {
            assert!(!is_proxied("https://api.example.com:6443", None, exempt), "{exempt}");
        }
        for exempt in ["", ",", "ample.com", "api.example.com:443"] {
            assert!(is_proxied("https://api.example.com:6443", None, exempt), "{exempt}");
        }
        for exempt in ["192.0.2.1:6443", "192.0.2.0/24", "*"] {
            assert!(!is_proxied("https://192.0.2.1:6443", None, exempt), "{exempt}");
        }
    }

    #[test]
    fn loopback_is_direct_unless_the_cluster_names_a_proxy() {
        assert!(!is_proxied("https://127.0.0.1:6443", None, ""));
        assert!(!is_proxied("https://[::1]", None, ""));
        assert!(is_proxied("https://127.0.0.1:6443", Some("socks5://127.0.0.1:1080"), "*"));
    }
}
