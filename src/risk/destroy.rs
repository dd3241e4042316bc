//! Data is deleted.

use crate::findings::{Resource, Risk, RiskKind, Verdict};

pub fn risk(resource: &Resource) -> Option<Risk> {
    let Resource { kind, name, verdict, .. } = resource;
    let data = resource.destroys.as_ref()?;
    let message = match verdict {
        Verdict::Remove if !resource.is_hook() => format!("{kind} {name} is removed, which deletes {data}"),
        _ => format!("{kind} {name} deletes {data}"),
    };
    Some(Risk::new(RiskKind::Destroy, message))
}
