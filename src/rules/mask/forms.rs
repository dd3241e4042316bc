//! Finds credentials in text by their own form: a private key, a URL's password, a provider's token.

use std::ops::Range;

use super::assignments::{self, Text};
use super::looks;
use super::words::Words;

/// How tokens start. The last is a JWT.
static TOKEN_STARTS: Words = Words::new(
    "ghp_ gho_ ghs_ ghu_ ghr_ github_pat_ glpat- glrt- glsa_ xoxb- xoxp- xoxa- xapp- sk_live_ sk_test_ rk_live_ \
    sk-proj- sk-ant- hvs. AIza npm_ dckr_pat_ SG. AGE-SECRET-KEY- $2a$ $2b$ $2y$ $apr1$ $argon2 eyJ",
);
const SHORTEST_TOKEN: usize = 20;
/// The rest of such a URL is all that it takes to post.
const WEBHOOKS: [&str; 3] = ["hooks.slack.com/services/", "discord.com/api/webhooks/", ".webhook.office.com/"];

/// Where credentials stand in `text`, by name or by form. The spans may overlap.
pub fn find(text: &str, kind: Text) -> Vec<Range<usize>> {
    let mut spans = assignments::find(text, kind);
    if text.contains('@') {
        spans.extend(text.match_indices("://").filter_map(|(at, _)| user_info(text, at + 3)));
        spans.extend(runs(text, |c| !ends_url(c) && c != '=').filter_map(|run| mysql_password(text, run)));
    }
    if text.len() >= SHORTEST_TOKEN {
        spans.extend(private_keys(text));
        spans.extend(tokens(text));
    }
    spans
}

/// The longest runs of characters that pass the test.
pub fn runs(text: &str, belongs: impl Fn(char) -> bool) -> impl Iterator<Item = Range<usize>> {
    text.split(move |c| !belongs(c)).filter(|run| !run.is_empty()).map(|run| span_of(run, text))
}

/// Where `part`, which is a slice of `text`, stands in it.
pub fn span_of(part: &str, text: &str) -> Range<usize> {
    let start = part.as_ptr().addr() - text.as_ptr().addr();
    start..start + part.len()
}

fn ends_url(character: char) -> bool {
    character.is_whitespace() || character == '"'
}

/// The password of `user:password@host`, or a token that stands for the user. Charts often do not escape it.
fn user_info(text: &str, start: usize) -> Option<Range<usize>> {
    let url = text[start..].split("://").next()?.split(ends_url).next()?;
    let first = url.find('@')?;
    let host_end = url[first..].find(['?', ',']).map_or(url.len(), |length| first + length);
    let info = &url[..url[..host_end].rfind('@')?];
    let (user, password) = info.split_once(':').unwrap_or((info, ""));
    let is_port = password.split_once(['/', ',']).is_some_and(|(port, _)| port.parse::<u16>().is_ok());
    if user.contains(['/', '?']) || is_port {
        return None;
    }
    let is_token = looks::is_random(user) || password.is_empty() && user.len() >= 8 && !looks::is_word(user);
    let secret = if is_token && !looks::is_reference_or_switch(user) { info } else { password };
    (!looks::is_reference_or_switch(secret)).then(|| span_of(secret, text))
}

/// Go's MySQL driver takes `user:password@tcp(host)/db`.
fn mysql_password(text: &str, run: Range<usize>) -> Option<Range<usize>> {
    let (info, _) = text[run].rsplit_once("@tcp(")?;
    let (_, password) = info.rsplit("://").next()?.split_once(':')?;
    (!looks::is_reference_or_switch(password)).then(|| span_of(password, text))
}

fn private_keys(text: &str) -> impl Iterator<Item = Range<usize>> {
    text.split("-----BEGIN ").skip(1).filter_map(|block| {
        let (label, rest) = block.split_once("-----")?;
        let body = rest.split("-----END ").next()?.trim();
        // Documentation also names the header alone.
        let is_key = label.contains("PRIVATE KEY") && (rest.contains("-----END ") || looks::is_random(body));
        (is_key && !body.is_empty()).then(|| span_of(body, text))
    })
}

fn tokens(text: &str) -> Vec<Range<usize>> {
    let mut spans = Vec::new();
    for run in runs(text, |c| c.is_ascii_alphanumeric() || "-_.$/+".contains(c)) {
        let word = &text[run.clone()];
        if word.len() < SHORTEST_TOKEN {
            continue;
        }
        let is_base64_json = word.starts_with("eyJ") && word.matches('.').count() < 2;
        if TOKEN_STARTS.iter().any(|start| word.starts_with(start)) && !is_base64_json && !looks::is_name(word) {
            spans.push(run);
        } else if let Some((_, path)) = WEBHOOKS.iter().find_map(|webhook| word.split_once(webhook)) {
            spans.push(span_of(path, text));
        }
    }
    spans
}
