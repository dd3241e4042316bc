//! Takes values out of Helm's errors. A template can quote any value: the user's, the last release's, the chart's
//! defaults, or what `lookup` found.

use std::sync::LazyLock;

use anyhow::anyhow;
use regex::Regex;
use serde_json::Value;

use super::assignments::Text;
use super::fields::{Holder, Place, each_scalar_at};
use super::known::{self, Known};
use super::names::Named;
use super::{Confidential, forms, looks, quotations, replace};
use crate::diff::{Shape, Step};
use crate::helm::{Content, Record, Render};
use crate::manifest::{self, yaml};
use crate::rules::Secrets;
use crate::selector::{Rules, is_secret_kind};

/// Where go-yaml's errors quote the text, which may be a rendered Secret.
static YAML_QUOTES: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(unknown anchor|invalid map key:|cannot decode|cannot unmarshal !!\w+|unsupported map key|unsupported value:|invalid Yaml document separator:) .*")
        .expect("the pattern is fixed")
});

/// An error with one of these comes from a chart that Helm has loaded. After any other, such as a failed download,
/// the chart is not fetched again.
const FROM_THE_CHART: [&str; 6] = ["executing ", "template", "execution error", "schema", "YAML", "error validating"];

/// Scrubs an error of any step of planning a chart.
pub async fn scrub_helm_error(
    error: anyhow::Error,
    render: &Render,
    baseline: Option<&Record>,
    secrets: Secrets,
) -> anyhow::Error {
    match secrets {
        Secrets::Shown => error,
        Secrets::Masked => anyhow!(scrub_helm_text(format!("{error:#}"), render, baseline).await),
    }
}

pub async fn scrub_helm_text(text: String, render: &Render, baseline: Option<&Record>) -> String {
    let mut values = Values::default();
    for name in [&render.release, &render.chart] {
        values.known.add_public_name(name);
    }
    values.add_flags(render);
    baseline.inspect(|record| values.add_record(record));
    if FROM_THE_CHART.iter().any(|sign| text.contains(sign)) {
        let files = render.chart_files(|path| path.ends_with("values.yaml")).await;
        files.iter().flatten().for_each(|(_, content)| values.add_defaults(content));
    }
    values.scrub(&text)
}

#[derive(Default)]
struct Values {
    known: Known,
    /// Too short to be searched for within other words.
    short: Vec<String>,
}

impl Values {
    fn add(&mut self, named: Named, text: &str) {
        let text = text.trim();
        self.known.add(named, text);
        let is_telling = named >= Named::Probably || !looks::is_word(text) && text.parse::<f64>().is_err();
        if text.len() < known::SHORTEST_SECRET && is_telling && known::reach(named, text).is_some() {
            self.short.push(text.to_owned());
        }
        // Go prints a large number from a values file as `7.35192486e+09`.
        if let Ok(number) = text.parse::<f64>()
            && let Some((digits, exponent)) = format!("{number:e}").split_once('e')
        {
            self.known.add(named, &format!("{digits}e+{exponent:0>2}"));
        }
    }

    fn add_tree(&mut self, place: Place, tree: &mut Value) {
        each_scalar_at(place, tree, &mut |place, scalar| self.add(place.named, &Step::text_of(scalar)));
    }

    fn add_file(&mut self, bytes: &[u8]) {
        let Ok(text) = manifest::decode(bytes) else { return };
        match yaml::load(&text) {
            Ok(mut documents) => documents.iter_mut().for_each(|tree| self.add_tree(Place::ROOT, tree)),
            Err(_) => self.add(Named::Unknown, &text),
        }
    }

    /// A chart has hundreds of defaults, which its messages may well name. Only credentials among them count.
    fn add_defaults(&mut self, bytes: &[u8]) {
        for mut tree in manifest::decode(bytes).ok().and_then(|text| yaml::load(&text).ok()).into_iter().flatten() {
            self.known.add_credentials(Place::ROOT, &mut tree);
            each_scalar_at(Place::ROOT, &mut tree, &mut |place, scalar| {
                let text = Step::text_of(scalar);
                if place.named.hides(&text)
                    || place.named == Named::Unknown && Named::Probably.hides(&text) && text.len() >= 8
                {
                    self.add(place.named, &text);
                }
            });
        }
    }

    fn add_flags(&mut self, render: &Render) {
        render.flags.values_of("password").for_each(|password| self.add(Named::Credential, password));
        for flag in ["set", "set-string", "set-json", "set-literal"] {
            render.flags.values_of(flag).for_each(|assignments| self.add_assignments(assignments));
        }
        for (content, bytes) in render.inputs.contents() {
            match content {
                Content::Values => self.add_file(&bytes),
                Content::OneValue => self.add(Named::Credential, &String::from_utf8_lossy(&bytes)),
                Content::Settings => {}
            }
        }
    }

    /// Helm's errors are often about an assignment that is not well formed, so this takes it apart in every way.
    fn add_assignments(&mut self, text: &str) {
        let name_of = |key: &str| key.split('.').fold(Named::Unknown, Named::field);
        let (key, whole) = text.split_once('=').unwrap_or(("", text));
        let mut named = name_of(key);
        if let Ok(mut tree) = serde_json::from_str(if text.starts_with('{') { text } else { whole }) {
            return self.add_tree(Place { named, ..Place::ROOT }, &mut tree);
        }
        self.add(named, whole);
        // A comma in a password makes Helm take the rest for a key.
        for part in text.split(',') {
            let value = match part.split_once('=') {
                Some((key, value)) => {
                    // `env[0].name=DB_PASSWORD,env[0].value=...`
                    named = if key.ends_with("].value") { Named::Probably } else { name_of(key) };
                    value
                }
                None => part,
            };
            let pieces = value.split(['"', '{', '}', '[', ']', '\\']).map(|piece| piece.trim_start_matches(": "));
            pieces.filter(|piece| piece.len() > 1).chain([value]).for_each(|piece| self.add(named, piece));
        }
    }

    fn add_record(&mut self, record: &Record) {
        record.values.iter().for_each(|json| self.add_file(json.get().as_bytes()));
        record.defaults.iter().for_each(|json| self.add_defaults(json.get().as_bytes()));
        // A template may have read one of these through `lookup`.
        for secret in record.documents.iter().filter(|document| is_secret_kind(&document.kind)) {
            let holder = Holder { kind: &secret.kind, name: &secret.name, shape: &Shape::default() };
            let versions = std::slice::from_ref(&secret.json);
            self.known.add_object(&Rules::default(), &Confidential { holder, versions });
        }
    }

    fn scrub(mut self, text: &str) -> String {
        let text = &*YAML_QUOTES.replace_all(text, "$1 (hidden)");
        let mut spans = self.known.index().find(text);
        spans.extend(forms::find(text, Text::Message));
        spans.extend(self.short.iter().flat_map(|value| quotations(text, value, true)));
        // What `lookup` found, and values from a URL, are known only by their looks.
        if let Some((_, message)) = text.split_once("execution error at (").and_then(|(_, rest)| rest.split_once("): "))
        {
            let words = forms::runs(message, |c| c.is_alphanumeric() || "-_+/".contains(c)).map(|run| &message[run]);
            let random = words.filter(|word| word.len() >= 8 && looks::is_random(word) && !self.known.is_public(word));
            spans.extend(random.map(|word| forms::span_of(word, text)));
        }
        replace(text, spans, |_| "(hidden)".into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_go_and_the_complaint_stays() {
        for (error, scrubbed) in [
            ("bad: sunshine c3Vuc2hpbmU=", "bad: (hidden) (hidden)"),
            ("bad: zq7, planted-d2 and chart-own-1", "bad: (hidden), (hidden) and (hidden)"),
            ("map[pin:7.35192486e+09]", "map[pin:(hidden)]"),
            ("execution error at (c/a.yaml:1:3): found Xk29dLq0", "execution error at (c/a.yaml:1:3): found (hidden)"),
            ("- at '/auth/password': minLength: got 8, want 12", ""),
            ("- auth.password: Invalid type. Expected: string, given: integer", ""),
            ("- at '/tag': value must be one of 'standalone', 'v1.2.3'", ""),
            ("the password for postgres is required in standalone mode, with ReadWriteOnce", ""),
        ] {
            let mut values = Values::default();
            values.add_assignments("auth.password=sunshine,type=string,tag=x,a=zq7,architecture=standalone");
            values.add_file(b"{dsn: 'pg://app:planted-d2@db', user: postgres, pin: 7351924860}");
            values.add_defaults(b"{sub: {token: chart-own-1, password: password}, access: ReadWriteOnce, v: v1.2.3}");
            assert_eq!(values.scrub(error), if scrubbed.is_empty() { error } else { scrubbed });
        }
    }
}
