//! Answers `kubectl_complete-helmdrift`: one candidate a line, then cobra's directive.

use std::ffi::OsString;
use std::time::Duration;

use anyhow::Result;
use clap::ValueEnum;

use super::session::Session;
use super::terminal;
use crate::cli;
use crate::cluster::{Api, Connection, Source};
use crate::findings::RiskKind;
use crate::report::{FailOn, Format, printable};
use crate::snapshot::{Driver, Snapshot};

pub const MODE: &str = "__complete";
const PATIENCE: Duration = Duration::from_secs(3);
const OFFER_FILES: &str = ":0";
const OFFER_NO_FILES: &str = ":4";

/// The last argument is the word being typed.
pub async fn run(arguments: Vec<OsString>) -> Result<u8> {
    let mut words: Vec<String> = arguments.iter().map(|word| word.to_string_lossy().into_owned()).collect();
    let mut typed = words.pop().unwrap_or_default();
    if let Some((flag, value)) = typed.clone().split_once('=').filter(|_| typed.starts_with('-')) {
        words.push(flag.into());
        typed = value.into();
    }
    // A cluster that cannot be reached has no candidates, and an error would garble the prompt.
    let candidates = tokio::time::timeout(PATIENCE, candidates(&words, &typed)).await;
    let candidates = candidates.ok().and_then(Result::ok).unwrap_or(Some(Vec::new()));
    let matching = candidates.iter().flatten().filter(|candidate| candidate.starts_with(&typed));
    let lines: String = matching.map(|candidate| printable(candidate).into_owned() + "\n").collect();
    terminal::print(&format!("{lines}{}\n", if candidates.is_some() { OFFER_NO_FILES } else { OFFER_FILES }))?;
    Ok(0)
}

/// `None` where a file is wanted.
async fn candidates(words: &[String], typed: &str) -> Result<Option<Vec<String>>> {
    let mut root = cli::command();
    root.build();
    let subcommand = words.iter().enumerate().find_map(|(at, word)| Some((at, root.find_subcommand(word)?)));
    let command = subcommand.map_or(&root, |(_, command)| command);
    let awaits_value = |word: &str| {
        let is_named = |arg: &&clap::Arg| match word.strip_prefix("--") {
            Some(name) => {
                arg.get_long() == Some(name) || arg.get_all_aliases().is_some_and(|aliases| aliases.contains(&name))
            }
            None => arg.get_short().is_some_and(|short| word == format!("-{short}")),
        };
        command
            .get_arguments()
            .find(is_named)
            .filter(|arg| arg.get_num_args().is_some_and(|count| count.min_values() > 0))
    };
    let value_of = |id: &str| {
        let split: Vec<_> = words.iter().flat_map(|word| word.splitn(2, '=')).collect();
        split
            .windows(2)
            .rfind(|pair| awaits_value(pair[0]).is_some_and(|arg| arg.get_id() == id))
            .map(|pair| pair[1].to_owned())
    };
    let connection = Connection {
        kubeconfig: value_of("kubeconfig").map(Into::into),
        context: value_of("context"),
        namespace: value_of("namespace"),
        concurrency: 2,
        ..Connection::default()
    };
    let releases = async |connection| {
        let session = Session::open(connection).await?;
        let snapshot = Snapshot::new(&session.cluster, Driver::from_env()?);
        let entries = snapshot.records.releases(Some(session.target.namespace()), "").await?;
        anyhow::Ok(entries.into_iter().map(|entry| entry.id.name).collect())
    };

    let after_command = &words[subcommand.map_or(0, |(at, _)| at + 1)..];
    let is_positional = |&(at, word): &(usize, &String)| {
        !word.starts_with('-') && (at == 0 || awaits_value(&after_command[at - 1]).is_none())
    };
    let positionals: Vec<_> = after_command.iter().enumerate().filter(is_positional).map(|(_, word)| word).collect();
    Ok(Some(match words.last().and_then(|word| awaits_value(word)).map(|arg| arg.get_id().as_str()) {
        Some("output") => names::<Format>(),
        Some("fail_on") => names::<FailOn>(),
        Some("color") => names::<clap::ColorChoice>(),
        Some("context") => connection.context_names()?,
        Some("release") => releases(connection).await?,
        Some("namespace") => {
            let namespaces = Session::open(connection)
                .await?
                .cluster
                .list_metadata(&Api::namespaces(), None, "", Source::Etcd)
                .await?;
            namespaces.into_iter().map(|namespace| namespace.name).collect()
        }
        Some("accept") => RiskKind::ALL.map(|kind| kind.name().to_owned()).into(),
        Some("for_user" | "for_serviceaccount" | "listen" | "selector" | "environment") => Vec::new(),
        Some(_) => return Ok(None),
        None if typed.starts_with('-') => {
            command.get_arguments().filter_map(|arg| Some(format!("--{}", arg.get_long()?))).collect()
        }
        None if subcommand.is_none() || command.get_name() == "help" => {
            root.get_subcommands().map(|command| command.get_name().to_owned()).collect()
        }
        None if command.get_name() == "upgrade" && !positionals.is_empty() => {
            return Ok(None);
        }
        None if command.get_name() == "rollback" && positionals.len() == 1 => {
            revisions(connection, positionals[0]).await?
        }
        None if command.get_name() == "rollback" && positionals.len() > 1 => Vec::new(),
        None if ["rbac", "helmfile", "watch", "version"].contains(&command.get_name()) => Vec::new(),
        None => releases(connection).await?,
    }))
}

async fn revisions(connection: Connection, release: &str) -> Result<Vec<String>> {
    let session = Session::open(connection).await?;
    let snapshot = Snapshot::new(&session.cluster, Driver::from_env()?);
    let entry = snapshot.records.find(&session.id(release)).await?;
    Ok(entry.iter().flat_map(|entry| &entry.revisions.0).map(|revision| revision.number.to_string()).collect())
}

fn names<T: ValueEnum>() -> Vec<String> {
    let values = T::value_variants().iter().filter_map(T::to_possible_value);
    values.filter(|value| !value.is_hide_set()).map(|value| value.get_name().to_owned()).collect()
}
