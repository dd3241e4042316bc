//! Whether Helm applies server-side, patches client-side, or replaces (`getUpgradeServerSideValue`).

use crate::findings::Method;
use crate::helm::Behavior;
use crate::plan::read::Observed;
use crate::plan::{Operation, Upgrade};

/// What `--server-side=auto` follows. `None` for a first install.
pub fn was_server_side(upgrade: &Upgrade, observed: &Observed) -> Option<bool> {
    match (upgrade.operation, upgrade.state.history()) {
        (Operation::Rollback { server_side }, _) => Some(server_side),
        // Helm 4 applies the hooks of an uninstall server-side, whatever the release was.
        (Operation::Uninstall, _) => Some(true),
        // The last revision counts, even if it failed.
        (_, Some(history)) => Some(history.last.is_server_side()),
        (_, None) => observed.applied_server_side(),
    }
}

pub fn choose(upgrade: &Upgrade, observed: &Observed) -> Method {
    let wants_server_side = upgrade.flags.server_side.or(was_server_side(upgrade, observed)).unwrap_or(true);
    if wants_server_side && upgrade.applier.helm_version().has(Behavior::ServerSideApply) {
        Method::ServerSide
    } else if upgrade.flags.force_replace {
        Method::Replace
    } else {
        Method::ClientSide
    }
}

/// Whether Helm runs `upgradeClientSideFieldManager` before each apply. A server-side rollback always does.
pub fn migrates(upgrade: &Upgrade, observed: &Observed) -> bool {
    let baseline_was_server_side =
        upgrade.state.baseline().map_or(observed.applied_server_side() == Some(true), |record| record.is_server_side());
    upgrade.applier.is_helm()
        && choose(upgrade, observed) == Method::ServerSide
        && (!baseline_was_server_side || matches!(upgrade.operation, Operation::Rollback { .. }))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::helm::ReleaseState;
    use crate::plan::fixtures;

    #[test]
    fn the_method_follows_the_flags_then_the_last_revision() {
        use Method::*;
        // The Helm that installed, the Helm that upgrades, --server-side, --force-replace; the method, and if it migrates.
        for (installed_by, helm, server_side, force_replace, expected) in [
            (None, 3, None, false, (ClientSide, false)),
            (None, 4, None, false, (ServerSide, true)),
            (None, 4, Some(false), false, (ClientSide, false)),
            (Some(3), 4, None, false, (ClientSide, false)),
            (Some(3), 4, None, true, (Replace, false)),
            (Some(3), 4, Some(true), false, (ServerSide, true)),
            (Some(4), 4, None, false, (ServerSide, false)),
            (Some(4), 4, Some(false), false, (ClientSide, false)),
            (Some(4), 3, None, false, (ClientSide, false)),
        ] {
            let state = installed_by.map_or(ReleaseState::NotInstalled, |helm| fixtures::installed(helm, ""));
            let mut upgrade = fixtures::upgrade(helm, state, "");
            (upgrade.flags.server_side, upgrade.flags.force_replace) = (server_side, force_replace);
            let found = (choose(&upgrade, &Observed::default()), migrates(&upgrade, &Observed::default()));
            assert_eq!(found, expected, "{installed_by:?} {helm} {server_side:?} {force_replace}");
        }
    }
}
