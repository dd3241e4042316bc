//! The flags of `rbac`.

use clap::Args;

use crate::account::{Account, Subject};

#[derive(Args)]
pub struct RbacArgs {
    #[command(flatten)]
    subject: SubjectArgs,
    /// Grant only get and list. The account then cannot send dry runs, so predictions are local estimates
    #[arg(long)]
    read_only: bool,
    #[arg(long, hide = true)]
    pub insecure_skip_tls_verify: bool,
}

#[derive(Args)]
#[group(required = true, multiple = false)]
struct SubjectArgs {
    /// The user, by the name that `kubectl auth whoami` shows
    #[arg(long, value_name = "NAME", value_parser = user)]
    for_user: Option<Subject>,
    /// The service account
    #[arg(long, value_name = "NS/NAME", value_parser = service_account)]
    for_serviceaccount: Option<Subject>,
}

impl RbacArgs {
    pub fn resolve(self, namespace: Option<String>) -> Account {
        let subject = self.subject.for_user.or(self.subject.for_serviceaccount).expect("clap requires one of them");
        Account { subject, is_read_only: self.read_only, namespace }
    }
}

fn user(name: &str) -> Result<Subject, &'static str> {
    if name.is_empty() { Err("the name is empty") } else { Ok(Subject::User(name.into())) }
}

fn service_account(text: &str) -> Result<Subject, &'static str> {
    let is_name = |name: &str| !name.is_empty() && name.chars().all(|c| matches!(c, 'a'..='z' | '0'..='9' | '-' | '.'));
    match text.split_once('/') {
        Some((namespace, name)) if is_name(namespace) && is_name(name) => {
            Ok(Subject::ServiceAccount { namespace: namespace.into(), name: name.into() })
        }
        _ => Err("expected a namespace and a name, such as ci/helmdrift"),
    }
}
