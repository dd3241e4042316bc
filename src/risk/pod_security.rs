//! Privilege by a pod's own settings: the host, root, capabilities, and the limits that it no longer has.

use std::collections::BTreeSet;

use serde_json::Value;

use super::object::Side;
use super::scope::Scope;
use super::workload::Workload;
use crate::findings::{Risk, RiskKind};
use crate::manifest::json::{items, strings, text};
use crate::words::listed;

const FIELDS: [&str; 8] =
    ["securityContext", "hostNetwork", "hostPID", "hostIPC", "hostUsers", "volumes", "volumeMounts", "ports"];
/// What containerd gives a container that drops nothing.
const DEFAULT_CAPABILITIES: &str = "AUDIT_WRITE CHOWN DAC_OVERRIDE FOWNER FSETID KILL MKNOD NET_BIND_SERVICE NET_RAW \
    SETFCAP SETGID SETPCAP SETUID SYS_CHROOT";
const PRIVILEGED: &str = "runs privileged";
const ROOT: &str = "runs as root";
const MAY_BE_ROOT: &str = "may run as root";
const ALL_DEFAULTS: &str = "no longer drops all capabilities";

pub fn risk<'a>(workload: &Workload<'a>, scope: &Scope<'a>) -> Option<Risk> {
    if !workload.touches_pod(&FIELDS) {
        return None;
    }
    let old = scope.workloads_beside(workload.object).iter().find(|old| workload.replaces(old)).unwrap_or(workload);
    let (before, after) = (old.pod(Side::Before), workload.pod(Side::After));
    let mut gains = gained(of_pod(after), &of_pod(before));
    // A new container is measured against one without settings, and against any that it may replace.
    let mut of_new = of_container(&Value::Null, &Value::Null);
    let is_gone = |old: &&Value| workload.containers(Side::After).all(|new| new["name"] != old["name"]);
    of_new.extend(old.containers(Side::Before).filter(is_gone).flat_map(|it| of_container(it, before)));
    for container in workload.containers(Side::After) {
        let same = old.containers(Side::Before).find(|old| old["name"] == container["name"]);
        let had = same.map_or_else(|| of_new.clone(), |same| of_container(same, before));
        let new = gained(of_container(container, after), &had);
        if !new.is_empty() {
            gains.push(format!("has a container {} that {}", text(&container["name"]), listed(new, 4)));
        }
    }
    let predicate =
        format!("{}{}", if workload.object.is_added() { "is new, and " } else { "now " }, listed(&gains, 4));
    (!gains.is_empty()).then(|| workload.object.risk(RiskKind::Privilege, &workload.path(&["spec"]), predicate))
}

/// Leaves out what a greater power implies.
fn gained(mut powers: Vec<String>, had: &[String]) -> Vec<String> {
    let had: BTreeSet<_> = had.iter().map(String::as_str).collect();
    powers.retain(|power| !had.contains(power.as_str()));
    let has = |power: &str| powers.iter().any(|it| it == power);
    let (is_privileged, is_root, has_defaults) = (has(PRIVILEGED), has(ROOT), has(ALL_DEFAULTS));
    let writable: BTreeSet<_> =
        powers.iter().filter_map(|it| it.strip_prefix("can write to ")).map(str::to_owned).collect();
    powers.retain(|power| match power.strip_prefix("has the capability ") {
        Some(name) => !(is_privileged || had.contains(PRIVILEGED) || has_defaults && is_default(name)),
        None if power == MAY_BE_ROOT => !is_root,
        None => power.strip_prefix("mounts ").is_none_or(|path| !writable.contains(path)),
    });
    powers
}

fn is_default(capability: &str) -> bool {
    DEFAULT_CAPABILITIES.split_whitespace().any(|it| it == capability)
}

fn of_pod(pod: &Value) -> Vec<String> {
    let shared = [("hostNetwork", "network"), ("hostPID", "processes"), ("hostIPC", "IPC")];
    let shared = shared.into_iter().filter(|(field, _)| pod[field] == true);
    let mut powers: Vec<_> = shared.map(|(field, what)| format!("shares the host's {what} ({field})")).collect();
    let containers = || items(&pod["containers"]).iter().chain(items(&pod["initContainers"]));
    for volume in items(&pod["volumes"]).iter().filter(|volume| volume["hostPath"].is_object()) {
        let path = format!("the hostPath {}", text(&volume["hostPath"]["path"]));
        let mut mounts = containers().flat_map(|container| items(&container["volumeMounts"]));
        if mounts.any(|mount| mount["name"] == volume["name"] && mount["readOnly"] != true) {
            powers.push(format!("can write to {path}"));
        }
        powers.push(format!("mounts {path}"));
    }
    // On the host's network, every port is the host's.
    if pod["hostNetwork"] != true {
        let ports = containers().flat_map(|it| items(&it["ports"])).filter_map(|port| port["hostPort"].as_u64());
        powers.extend(ports.filter(|port| *port > 0).map(|port| format!("binds the hostPort {port}")));
    }
    powers
}

/// The most serious first.
fn of_container(container: &Value, pod: &Value) -> Vec<String> {
    let own = &container["securityContext"];
    let inherited = |field: &str| if own[field].is_null() { &pod["securityContext"][field] } else { &own[field] };
    let user = inherited("runAsUser").as_u64();
    let seccomp = &inherited("seccompProfile")["type"];
    let names = |list: &str| {
        strings(&own["capabilities"][list]).map(|it| it.to_uppercase().replace("CAP_", "")).collect::<BTreeSet<_>>()
    };
    let dropped = names("drop");
    let settings = [
        (own["privileged"] == true, PRIVILEGED),
        (user == Some(0), ROOT),
        (user == Some(0) || user.is_none() && inherited("runAsNonRoot") != true, MAY_BE_ROOT),
        (own["allowPrivilegeEscalation"] != false, "may escalate its privileges"),
        (!dropped.contains("ALL"), ALL_DEFAULTS),
        (own["procMount"] == "Unmasked", "sees an unmasked /proc"),
        (seccomp == "Unconfined", "is not confined by seccomp"),
        (inherited("appArmorProfile")["type"] == "Unconfined", "is not confined by AppArmor"),
        (own["readOnlyRootFilesystem"] != true, "can write to its root filesystem"),
    ];
    let mut capabilities = names("add");
    if !dropped.contains("ALL") {
        capabilities
            .extend(DEFAULT_CAPABILITIES.split_whitespace().map(str::to_owned).filter(|it| !dropped.contains(it)));
    }
    // Even the restricted Pod Security Standard allows this one.
    capabilities.remove("NET_BIND_SERVICE");
    let settings = settings.into_iter().filter(|(holds, _)| *holds).map(|(_, power)| power.to_owned());
    settings.chain(capabilities.iter().map(|name| format!("has the capability {name}"))).collect()
}

#[cfg(test)]
mod tests {
    use super::super::fixtures::{check, deployment};
    use crate::findings::RiskKind::Privilege;

    #[test]
    fn a_container_gains_power() {
        let web = |context: &str| deployment("web", "", "", &format!("securityContext: {{{context}}}"));
        for (before, after, expected) in [
            ("", "privileged: true", "runs privileged"),
            ("runAsUser: 1000", "runAsUser: 0", "runs as root"),
            ("runAsNonRoot: true", "", "may run as root"),
            ("allowPrivilegeEscalation: false", "", "may escalate its privileges"),
            ("", "capabilities: {add: [NET_ADMIN]}", "has the capability NET_ADMIN"),
            ("capabilities: {drop: [ALL]}", "", "no longer drops all capabilities"),
            ("", "capabilities: {drop: [ALL], add: [CHOWN, NET_BIND_SERVICE]}", ""),
            ("privileged: true", "capabilities: {add: [NET_ADMIN]}", ""),
            ("runAsNonRoot: true", "runAsUser: 1000", ""),
            ("runAsUser: 0", "", ""),
            ("", "privileged: false, runAsNonRoot: true", ""),
        ] {
            let lead = if expected.is_empty() { "" } else { "Deployment web now has a container main that " };
            check(Privilege, &[(&web(before), &web(after), &format!("{lead}{expected}"))]);
        }
    }

    #[test]
    fn a_pod_gains_power() {
        let pod = |pod: &str| deployment("web", "", pod, "");
        let mount = |read_only: bool| {
            let mounts = format!("volumeMounts: [{{name: v, mountPath: /v, readOnly: {read_only}}}]");
            deployment("web", "", "volumes: [{name: v, hostPath: {path: /var}}]", &mounts)
        };
        let privileged = deployment("web", "", "", "securityContext: {privileged: true}");
        check(
            Privilege,
            &[
                ("", &pod("hostPID: true"), "Deployment web is new, and shares the host's processes (hostPID)"),
                (&pod(""), &mount(true), "Deployment web now mounts the hostPath /var"),
                (&mount(true), &mount(false), "Deployment web now can write to the hostPath /var"),
                (&mount(false), &mount(true), ""),
                ("", &pod(""), ""),
                (&pod(""), &pod("initContainers: [{name: plain}]"), ""),
                (
                    &pod("securityContext: {runAsUser: 1}"),
                    &deployment("web", "", "", "securityContext: {runAsUser: 1}"),
                    "",
                ),
                (&privileged, &privileged.replace("main", "renamed"), ""),
                (&privileged, &privileged.replace("Deployment web", "Deployment renamed"), ""),
                (&privileged, &privileged.replace("web:1", "web:2"), ""),
            ],
        );
    }
}
