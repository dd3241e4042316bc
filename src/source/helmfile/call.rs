//! Reads the command lines that helmfile gives to Helm.

use std::path::PathBuf;

use crate::helm::flags::{self, Given, Takes, go_bool};

/// Those that take a value and are not in the table of Helm's flags: Helm's connection flags, and helm-diff's own.
const OTHER_FLAGS_WITH_VALUES: &str = "namespace kube-context kubeconfig kube-apiserver kube-as-user kube-as-group \
    kube-ca-file kube-tls-server-name kube-token filter kube-version api-versions context output output-dir suppress \
    suppress-output-line-regex";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verb {
    /// For a release that is to be installed.
    Diff,
    /// Asks whether a release exists.
    List,
    /// Renders a chart that is to be patched.
    Template,
}

#[derive(Debug)]
pub struct Call {
    pub verb: Verb,
    pub release: String,
    pub chart: String,
    pub namespace: Option<String>,
    pub context: Option<String>,
    pub kubeconfig: Option<PathBuf>,
    pub flags: Given,
    pub directory: PathBuf,
}

/// A command line, taken apart. Each word and value comes with the index of the argument that it ends.
#[derive(Default)]
pub struct Line<'a> {
    pub words: Vec<(usize, &'a str)>,
    /// A switch that stands alone has the value `true`.
    pub flags: Vec<(&'a str, usize, &'a str)>,
}

impl<'a> Line<'a> {
    pub fn parse(arguments: &'a [String]) -> Line<'a> {
        let mut line = Line::default();
        let mut rest = arguments.iter().map(String::as_str).enumerate().peekable();
        while let Some((at, argument)) = rest.next() {
            if !argument.starts_with('-') {
                line.words.push((at, argument));
                continue;
            }
            let (name, attached) = argument.split_once('=').map_or((argument, None), |(name, it)| (name, Some(it)));
            let name = match name {
                "-n" => "namespace",
                "-f" => "values",
                "-l" => "labels",
                _ => name.trim_start_matches('-'),
            };
            // helmfile gives `--server-side` its value as the next argument.
            let takes_next = name == "server-side"
                || OTHER_FLAGS_WITH_VALUES.split(' ').any(|other| other == name)
                || flags::of_any_command().any(|flag| flag.name == name && flag.takes == Takes::Value);
            let value = attached.map(|value| (at, value)).or_else(|| rest.next_if(|_| takes_next));
            let (at, value) = value.unwrap_or((at, "true"));
            line.flags.push((name, at, value));
        }
        line
    }

    pub fn verb(&self) -> Option<Verb> {
        match self.words[..] {
            [(_, "diff"), (_, "upgrade"), _, _, ..] => Some(Verb::Diff),
            [(_, "list"), ..] => Some(Verb::List),
            [(_, "template"), ..] => Some(Verb::Template),
            _ => None,
        }
    }

    fn last(&self, flag: &str) -> Option<&'a str> {
        self.flags.iter().rfind(|(name, ..)| *name == flag).map(|(.., value)| *value).filter(|value| !value.is_empty())
    }

    /// Only flags of the table are kept, so nothing in a helmfile can turn our dry run into a deploy.
    fn helm_flags(&self) -> Given {
        let known = |&(name, _, value): &(&str, usize, &str)| {
            let flag = flags::of_any_command().find(|flag| flag.name == name)?;
            let switch = go_bool(value).ok().filter(|_| flag.takes == Takes::Switch);
            Some((flag, switch.map_or_else(|| value.to_owned(), |is_on| is_on.to_string())))
        };
        Given(self.flags.iter().filter_map(known).collect())
    }
}

pub fn parse_flags(arguments: &[String]) -> Given {
    Line::parse(arguments).helm_flags()
}

impl Call {
    pub fn parse(arguments: &[String], directory: PathBuf) -> Option<Call> {
        let line = Line::parse(arguments);
        let verb = line.verb()?;
        let (release, chart) = match verb {
            Verb::Diff => (line.words[2].1, line.words[3].1),
            Verb::List => (line.last("filter")?.strip_prefix('^')?.strip_suffix('$')?, ""),
            Verb::Template => ("", ""),
        };
        Some(Call {
            verb,
            release: release.into(),
            chart: chart.into(),
            namespace: line.last("namespace").map(Into::into),
            context: line.last("kube-context").map(Into::into),
            kubeconfig: line.last("kubeconfig").map(|path| directory.join(path)),
            flags: line.helm_flags(),
            directory,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_connection_flag_wins_and_unknown_flags_go() {
        let line = "--kube-context a diff upgrade --allow-unreleased app ./c --kube-version 1.34 --kube-context=b \
                    --server-side false -n prod --set a=b --enable-dns=1 --new-flag --values v.yaml";
        let call = Call::parse(&Vec::from_iter(line.split(' ').map(String::from)), PathBuf::new()).unwrap();
        assert_eq!((&*call.release, &*call.chart), ("app", "./c"));
        assert_eq!((call.context.as_deref(), call.namespace.as_deref()), (Some("b"), Some("prod")));
        let flags = Vec::from_iter(call.flags.0.iter().map(|(flag, value)| format!("{}={value}", flag.name)));
        assert_eq!(flags, ["server-side=false", "set=a=b", "enable-dns=true", "values=v.yaml"]);
    }
}
