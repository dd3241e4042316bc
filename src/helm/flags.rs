//! The flags of `helm upgrade`, `rollback` and `uninstall` in Helm 3.17 to 4.3, and which of them are passed on.
//!
//! Only a flag of this table can reach Helm, and only as one `--name=value` argument. So nothing that a user
//! types can undo the `--dry-run=server` that follows.

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Takes {
    /// Nothing, or `=true` or `=false`.
    Switch,
    Value,
    /// Nothing, or `=VALUE`.
    OptionalValue,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PassedTo {
    /// `helm upgrade` and `helm template`.
    Both,
    Upgrade,
    /// helmdrift acts on it itself, or it has no bearing on the result.
    Neither,
}

#[derive(Clone, Copy, Debug)]
pub struct Flag {
    pub name: &'static str,
    pub takes: Takes,
    pub passed_to: PassedTo,
}

const TABLE: [(PassedTo, Takes, &str); 6] = [
    (
        PassedTo::Both,
        Takes::Value,
        "values set set-string set-json set-file set-literal version repo username password ca-file cert-file \
         key-file keyring post-renderer post-renderer-args labels registry-config repository-cache \
         repository-config content-cache burst-limit qps",
    ),
    (
        PassedTo::Both,
        Takes::Switch,
        "devel verify plain-http pass-credentials pass-credentials-all insecure-skip-tls-verify dependency-update enable-dns \
         skip-schema-validation",
    ),
    (PassedTo::Upgrade, Takes::Switch, "reuse-values reset-values reset-then-reuse-values"),
    (PassedTo::Neither, Takes::Value, "timeout description history-max"),
    (PassedTo::Neither, Takes::OptionalValue, "server-side dry-run wait"),
    (
        PassedTo::Neither,
        Takes::Switch,
        "install create-namespace take-ownership force force-replace force-conflicts no-hooks skip-crds atomic \
         disable-openapi-validation rollback-on-failure cleanup-on-fail wait-for-jobs hide-notes hide-secret \
         render-subchart-notes recreate-pods debug",
    ),
];

/// Those that `helm upgrade` lacks.
const OTHERS: [(PassedTo, Takes, &str); 2] =
    [(PassedTo::Neither, Takes::Value, "cascade"), (PassedTo::Neither, Takes::Switch, "ignore-not-found keep-history")];

const GLOBAL: &str = "debug burst-limit qps registry-config repository-cache repository-config content-cache";
const OF_ROLLBACK: &str = "cleanup-on-fail description dry-run force force-conflicts force-replace history-max \
    no-hooks recreate-pods server-side timeout wait wait-for-jobs";
const OF_UNINSTALL: &str = "cascade description dry-run ignore-not-found keep-history no-hooks timeout wait";

fn rows(table: &'static [(PassedTo, Takes, &str)]) -> impl Iterator<Item = Flag> {
    table
        .iter()
        .flat_map(|&(passed_to, takes, names)| names.split(' ').map(move |name| Flag { name, takes, passed_to }))
}

/// Of `helm upgrade`.
pub fn all() -> impl Iterator<Item = Flag> {
    rows(&TABLE)
}

pub fn of_any_command() -> impl Iterator<Item = Flag> {
    all().chain(rows(&OTHERS))
}

pub fn of_rollback() -> impl Iterator<Item = Flag> {
    global_and(OF_ROLLBACK)
}

pub fn of_uninstall() -> impl Iterator<Item = Flag> {
    global_and(OF_UNINSTALL)
}

fn global_and(names: &'static str) -> impl Iterator<Item = Flag> {
    of_any_command().filter(|flag| names.split(' ').chain(GLOBAL.split(' ')).any(|name| name == flag.name))
}

impl Flag {
    pub fn short(self) -> Option<char> {
        match self.name {
            "values" => Some('f'),
            "install" => Some('i'),
            "labels" => Some('l'),
            _ => None,
        }
    }
}

/// `strconv.ParseBool`.
pub fn go_bool(text: &str) -> Result<bool, &'static str> {
    match text {
        "1" | "t" | "T" | "true" | "True" | "TRUE" => Ok(true),
        "0" | "f" | "F" | "false" | "False" | "FALSE" => Ok(false),
        _ => Err("expected true or false"),
    }
}

/// The flags that the user gave, with their values. A switch has `true` or `false`.
#[derive(Clone, Debug, Default)]
pub struct Given(pub Vec<(Flag, String)>);

impl Given {
    pub fn values_of<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a str> {
        self.0.iter().filter(move |(flag, _)| flag.name == name).map(|(_, value)| value.as_str())
    }

    pub fn is_on(&self, name: &str) -> bool {
        self.values_of(name).last() == Some("true")
    }

    /// The values of `--set` in all its forms.
    pub fn assignments(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter(|(flag, _)| flag.name.starts_with("set")).map(|(_, value)| value.as_str())
    }
}
