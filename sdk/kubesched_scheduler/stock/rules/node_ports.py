"""NodePorts keeps a pod off nodes where one of its host ports is taken."""

from collections.abc import Iterator, Mapping
from functools import partial

from kubesched_host.records import Verdict
from kubesched_scheduler.stock._census import Host
from kubesched_scheduler.stock._rule import FILTERING, Check, Facts, Rule
from kubesched_scheduler.stock._template import ANY_ADDRESS, Candidate, HostPort, Template
from kubesched_scheduler.stock._version import Version


class NodePorts(Rule):
    node_local = True

    @staticmethod
    def facts(version: Version) -> Facts:
        return Facts(FILTERING, prepared=("filter",))

    def checks(self, pod: Candidate) -> Iterator[Check]:
        if wanted := tuple(_ports(pod.template)):
            refusal = partial(self._refusal, wanted)
            yield self.memos.per_host((self.name, wanted), refusal).__getitem__

    def _refusal(self, wanted: tuple[HostPort, ...], host: Host) -> Verdict | None:
        if any(_clash(ours, theirs) for ours in wanted for theirs in host.total(_ports)):
            return self.unschedulable("node(s) didn't have free ports for the requested pod ports")
        return None


def _ports(pod: Template) -> Mapping[HostPort, int]:
    return pod.needs.host_ports


def _clash(one: HostPort, other: HostPort) -> bool:
    if (one.protocol, one.number) != (other.protocol, other.number):
        return False
    return one.address == other.address or ANY_ADDRESS in (one.address, other.address)
