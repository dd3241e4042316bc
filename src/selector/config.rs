//! The rules of `.helmdrift.yaml` and of the command line.

use std::fs::File;
use std::sync::LazyLock;

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde_json::Value;

use super::pattern::{Pattern, Word};
use super::{Acceptance, Selector};
use crate::diff::Path;
use crate::manifest::{self, yaml};

const DEFAULT_FILE: &str = ".helmdrift.yaml";
const FORMAT_VERSION: u64 = 1;

static BUILT_IN: LazyLock<Rules> =
    LazyLock::new(|| Rules::parse(include_str!("controllers.yaml")).expect("the built-in rules are tested"));

#[derive(Clone, Debug)]
pub struct Rule {
    pub selector: Selector,
    /// Narrows the rule to what this field manager did.
    pub manager: Option<Word>,
}

impl Rule {
    pub fn new(selector: Option<&str>, manager: Option<&str>) -> Result<Rule> {
        ensure!(selector.or(manager).is_some(), "a rule needs `match`, `manager` or both");
        let selector = selector.map(|text| text.parse().with_context(|| format!("bad rule {text:?}"))).transpose()?;
        Ok(Rule {
            selector: selector.unwrap_or_else(Selector::everything),
            manager: manager.map(Word::new).transpose()?,
        })
    }

    fn from_entry(entry: Value) -> Result<Rule> {
        if let Value::String(selector) = entry {
            return Rule::new(Some(&selector), None);
        }
        let entry = Entry::read(entry)?;
        ensure!(entry.risk.is_none(), "`risk` belongs under accept");
        let is_scoped = entry.namespace.is_some() || entry.release.is_some();
        let mut rule = Rule::new(entry.r#match.as_deref().or(is_scoped.then_some("*")), entry.manager.as_deref())?;
        entry.narrow(&mut rule.selector)?;
        Ok(rule)
    }

    pub fn covers(&self, kind: &str, name: &str, path: &Path, manager: Option<&str>) -> bool {
        self.manager.as_ref().is_none_or(|word| manager.is_some_and(|manager| word.matches(manager)))
            && self.selector.patterns(kind, name).any(|pattern| pattern.covers(path))
    }
}

/// A rule in its long form.
#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a rule as text, or with keys such as match and manager")]
struct Entry {
    r#match: Option<String>,
    manager: Option<String>,
    namespace: Option<String>,
    release: Option<String>,
    risk: Option<String>,
}

impl Entry {
    fn read(entry: Value) -> Result<Entry> {
        // Otherwise a forgotten value would widen the rule.
        if let Some((key, _)) = entry.as_object().into_iter().flatten().find(|(_, value)| value.is_null()) {
            bail!("`{key}` has no value");
        }
        Ok(serde_json::from_value(entry)?)
    }

    fn narrow(&self, selector: &mut Selector) -> Result<()> {
        for (word, text) in [(&mut selector.namespace, &self.namespace), (&mut selector.release, &self.release)] {
            if let Some(text) = text {
                ensure!(matches!(word, Word::Any), "`match` names the namespace or the release already");
                *word = Word::new(text)?;
            }
        }
        Ok(())
    }
}

fn acceptance(entry: Value) -> Result<Acceptance> {
    if let Value::String(text) = entry {
        return Acceptance::parse(&text);
    }
    let entry = Entry::read(entry)?;
    ensure!(entry.manager.is_none(), "a risk has no `manager`");
    let mut rule = Acceptance::new(entry.risk.as_ref().context("a rule needs `risk`")?, entry.r#match.as_deref())?;
    entry.narrow(&mut rule.selector)?;
    Ok(rule)
}

#[derive(Debug, Default)]
pub struct Rules {
    pub ignore: Vec<Rule>,
    pub accept: Vec<Acceptance>,
    /// What controllers routinely add, which is not drift.
    pub(super) controllers: Vec<Rule>,
    secrets: Vec<Selector>,
}

impl Rules {
    /// The named file, or else the default one if it exists.
    pub fn load(named: Option<&std::path::Path>) -> Result<Rules> {
        let path = named.unwrap_or(DEFAULT_FILE.as_ref());
        if named.is_none() && !path.exists() {
            return Ok(Rules::default());
        }
        let read = || Rules::parse(&manifest::decode(&File::open(path).and_then(manifest::read_limited)?)?);
        read().with_context(|| format!("cannot read {}", path.display()))
    }

    pub fn parse(text: &str) -> Result<Rules> {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields, rename_all = "camelCase")]
        struct Format {
            #[serde(rename = "version")]
            _version: u64,
            ignore: Option<Vec<Value>>,
            ignore_managers: Option<Vec<String>>,
            accept: Option<Vec<Value>>,
            controllers: Option<Vec<Value>>,
            secrets: Option<Vec<String>>,
        }
        let mut documents = yaml::load(text)?.into_iter().filter(|document| !document.is_null());
        let document = documents.next().unwrap_or_default();
        ensure!(documents.next().is_none(), "it holds more than one YAML document");
        match document["version"].as_u64() {
            Some(FORMAT_VERSION) => {}
            Some(version) => bail!("it has version {version}, and this helmdrift reads version {FORMAT_VERSION}"),
            None if document["version"].is_null() => bail!("it must have the line `version: {FORMAT_VERSION}`"),
            None => bail!("its version must be a number, without quotes"),
        }
        let file: Format = serde_json::from_value(document)?;
        let rules = |entries: Option<Vec<Value>>| entries.into_iter().flatten().map(Rule::from_entry);
        let managers = file.ignore_managers.iter().flatten().map(|manager| Rule::new(None, Some(manager)));
        let mut parsed = Rules {
            ignore: rules(file.ignore).chain(managers).collect::<Result<_>>().context("under ignore")?,
            accept: file.accept.into_iter().flatten().map(acceptance).collect::<Result<_>>().context("under accept")?,
            controllers: rules(file.controllers).collect::<Result<_>>().context("under controllers")?,
            secrets: Vec::new(),
        };
        file.secrets.iter().flatten().try_for_each(|selector| parsed.add_secret(selector)).context("under secrets")?;
        Ok(parsed)
    }

    pub fn add_secret(&mut self, selector: &str) -> Result<()> {
        self.secrets.push(Rule::new(Some(selector), None)?.selector);
        Ok(())
    }

    /// Whether a controller is known to write this field.
    pub fn is_routine(&self, kind: &str, name: &str, path: &Path, manager: &str) -> bool {
        let mut rules = self.controllers.iter().chain(&BUILT_IN.controllers);
        rules.any(|rule| !rule.selector.is_scoped() && rule.covers(kind, name, path, Some(manager)))
    }

    /// Of all the user's rules.
    pub(super) fn selectors(&self) -> impl Iterator<Item = &Selector> {
        let of_rules = self.ignore.iter().chain(&self.controllers).map(|rule| &rule.selector);
        of_rules.chain(self.accept.iter().map(|rule| &rule.selector)).chain(&self.secrets)
    }

    pub fn holds_secrets(&self, kind: &str, name: &str) -> bool {
        is_secret_kind(kind) || self.secret_patterns(kind, name).next().is_some()
    }

    pub fn secret_patterns<'a>(&'a self, kind: &'a str, name: &'a str) -> impl Iterator<Item = &'a Pattern> {
        self.secrets.iter().flat_map(move |selector| selector.patterns(kind, name))
    }
}

/// Also where the kind is misspelled: the server refuses such an object, and the report then prints it.
pub fn is_secret_kind(kind: &str) -> bool {
    ["Secret", "Secrets"].iter().any(|secret| secret.eq_ignore_ascii_case(kind.trim()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn built_in_rules_know_controllers_and_not_people() {
        let replicas = Path::of(&["spec", "replicas"]);
        assert!(Rules::default().is_routine("Deployment", "web", &replicas, "kube-controller-manager"));
        assert!(Rules::default().is_routine("Service", "web", &Path::of(&["metadata", "finalizers"]), "anyone"));
        assert!(!Rules::default().is_routine("Deployment", "web", &replicas, "kubectl"));
    }

    /// Users keep this file, so every later release must read this text.
    #[test]
    fn version_1_is_read_whole() {
        let text = "version: 1\nignore: ['Job', {match: 'Service:spec', manager: a}]\nignoreManagers: [b]\n\
                    controllers: [{manager: c}]\nsecrets: ['ConfigMap/app:data.password']";
        let rules = Rules::parse(text).unwrap();
        let spec = Path::of(&["spec"]);
        let ignores = |kind, manager| rules.ignore.iter().any(|rule| rule.covers(kind, "x", &spec, manager));
        assert!(ignores("Job", None) && ignores("Service", Some("a")) && ignores("Pod", Some("b")));
        assert!(!ignores("Service", None) && !ignores("Pod", Some("a")));
        assert!(rules.is_routine("Pod", "x", &spec, "c"));
        assert!(rules.holds_secrets("ConfigMap", "app") && !rules.holds_secrets("ConfigMap", "other"));
    }

    #[test]
    fn mistakes_are_named() {
        let error = |text: &str| format!("{:#}", Rules::parse(text).unwrap_err());
        assert_eq!(error("ignore: []"), "it must have the line `version: 1`");
        assert_eq!(error("version: 2\nnew: 1"), "it has version 2, and this helmdrift reads version 1");
        assert_eq!(error("version: 1\nignore: [{match: Job, manager: }]"), "under ignore: `manager` has no value");
        assert!(error("version: 1\nignores: []").starts_with("unknown field `ignores`, expected one of"));
        assert!(error("version: 1\nignore: [spec.replicas]").contains("a rule is KIND[/NAME][:PATH]"));
    }
}
