"""DynamicResources allocates devices, which is not done here. The rule only says what is left.

Its score, from 1.35 on, is 0 on every node unless a device claim lists alternatives.
"""

from collections.abc import Iterator

from kubesched_scheduler.stock._resources import device_resources
from kubesched_scheduler.stock._rule import FILTERING, Facts, Rule
from kubesched_scheduler.stock._template import Candidate
from kubesched_scheduler.stock._version import Version


class DynamicResources(Rule):
    @staticmethod
    def facts(version: Version) -> Facts:
        points = ("preEnqueue", *FILTERING, "postFilter", "reserve", "preBind")
        return Facts((*points, "score"), weight=2) if version >= (1, 35) else Facts(points)

    def undecided(self, pod: Candidate) -> Iterator[str]:
        for name in pod.template.spec.device_claims:
            yield f'device claim "{name}"'
        if provided := device_resources(self.objects, self.version):
            for name, amount in pod.template.needs.requests.items():
                if amount and name in provided:
                    yield f'resource "{name}", which a DeviceClass provides'
