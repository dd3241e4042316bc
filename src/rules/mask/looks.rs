//! What a value looks like, whatever it is called.

use super::words::Words;

/// Words that are somebody's password, and also stand all over manifests and error messages.
static COMMON_WORDS: Words = Words::new(
    "admin administrator application bearer cassandra clickhouse cluster config database default demo disabled \
    elastic enabled example false grafana guest integer keycloak kubernetes local localhost mariadb master minio \
    mongo mongodb mysql nginx none null number object oracle pass password postgres postgresql private production \
    prometheus public rabbitmq redis required root secret server service string system template test token true user \
    username value values",
);

pub fn is_common_word(text: &str) -> bool {
    text.len() < 16 && COMMON_WORDS.iter().any(|word| word.eq_ignore_ascii_case(text))
}

/// `postgres`, `ReadWriteOnce`.
pub fn is_word(text: &str) -> bool {
    text.chars().all(char::is_alphabetic) && !is_random(text)
}

/// `basic-auth`, `prod/web-tls`, `oauth2-tls`: words, joined as the names of objects are.
pub fn is_name(text: &str) -> bool {
    let words = || text.split(['-', '_', '.', '/']);
    let names_a_secret = words().count() > 1
        && words().next_back().is_some_and(|last| ["secret", "secrets", "tls", "cert", "certs"].contains(&last));
    let is_part = |word: &str| is_word(word) || names_a_secret && word.chars().all(char::is_alphanumeric);
    words().all(is_part) && !is_random(text)
}

/// A host, URL, path, address, version, quantity or duration, with nothing random in it.
pub fn is_locator_or_amount(text: &str) -> bool {
    let is_made_of = |also: &str| text.chars().all(|c| c.is_ascii_alphanumeric() || also.contains(c));
    let unit = text.trim_start_matches(|c: char| c.is_ascii_digit());
    let is_amount = unit.len() < text.len() && ["ms", "s", "m", "h", "d", "Ki", "Mi", "Gi", "Ti"].contains(&unit);
    let is_host = text.contains('.') && is_made_of("-_.:/@,") && !text.contains(char::is_uppercase);
    let is_url = text.contains("://") && !text.contains(char::is_whitespace);
    (is_amount || is_host || is_url || text.starts_with('/') && is_made_of("-_./")) && !is_random(text)
}

/// Whether some run of letters and digits in the text was made by a generator, and not by a person.
pub fn is_random(text: &str) -> bool {
    text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|run| run.len() >= 6).any(|run| {
        let count = |is: fn(u8, u8) -> bool| run.as_bytes().windows(2).filter(|pair| is(pair[0], pair[1])).count();
        let digit_edges = count(|a, b| a.is_ascii_digit() != b.is_ascii_digit());
        let humps = count(|a, b| a.is_ascii_lowercase() && b.is_ascii_uppercase());
        // `v1alpha1` and `v2beta3` have as many edges.
        digit_edges >= 3 && !run.contains("alpha") && !run.contains("beta")
            || humps >= 2 && (humps + digit_edges) * 4 >= run.len()
            || digit_edges > 0 && run.len() >= 24
    })
}

/// Whether the value is a switch, or says where a credential is to be found.
pub fn is_reference_or_switch(text: &str) -> bool {
    static SWITCHES: Words =
        Words::new("true false yes no on off null nil none ~ 0 1 {} [] enabled disabled required optional");
    static STARTS: Words =
        Words::new("$( ${ $__ {{ %( %{ <% <path: <nil> (hidden) env: file: vault: ref+ os.environ arn:aws: op://");
    let is_variable = text.strip_prefix('$').is_some_and(|name| {
        is_name(name) || name.chars().all(|c| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_')
    });
    let is_path = ["/", "./", "~/"].iter().any(|start| text.starts_with(start))
        && text.matches('/').count() > 1
        && is_locator_or_amount(text.trim_start_matches(['.', '~']));
    text.is_empty()
        || is_variable
        || is_path
        || SWITCHES.iter().any(|switch| switch.eq_ignore_ascii_case(text))
        || STARTS.iter().any(|start| text.starts_with(start))
}
