"""NodeDeclaredFeatures keeps a pod to the nodes whose kubelet has the features that it needs."""

from collections.abc import Iterator
from functools import lru_cache, partial

from kubesched_host.records import Verdict
from kubesched_scheduler.stock._census import Site
from kubesched_scheduler.stock._rule import FILTERING, Check, Facts, Rule
from kubesched_scheduler.stock._template import Candidate, Spec
from kubesched_scheduler.stock._version import Version


class NodeDeclaredFeatures(Rule):
    node_local = True

    @staticmethod
    def facts(version: Version) -> Facts | None:
        return Facts(FILTERING, enabled=version >= (1, 36)) if version >= (1, 35) else None

    def checks(self, pod: Candidate) -> Iterator[Check]:
        if needed := _needed(pod.template.spec, self.version):
            yield self.memos.sieve((self.name, needed), partial(self._refusal, needed))

    def _refusal(self, needed: frozenset[str], site: Site) -> Verdict | None:
        if needed.issubset(site.view.status.declared_features):
            return None
        return self.unresolvable("node(s) didn't match Pod's required features")


@lru_cache(maxsize=256)
def _needed(outline: Spec, version: Version) -> frozenset[str]:
    spec = outline.view.spec
    containers = spec.init_containers + spec.containers
    actions = [rule.action for each in containers for rule in each.restart_policy_rules]
    options = any(mount.bind_mount_options for each in containers for mount in each.volume_mounts)
    own_users = spec.host_network and spec.host_users is False
    features = {
        "RestartAllContainersOnContainerExits": "RestartAllContainers" in actions,
        "UserNamespacesHostNetworkSupport": own_users and version >= (1, 36),
        "VolumeBindMountOptions": options and version >= (1, 37),
    }
    return frozenset(name for name, needed in features.items() if needed)
