"""Scores a node from 0, during its maintenance window, to 100, if that is a week or more away.

The wasm scheduler has no clock, so the pod's creation time stands in for the present. That suits a
score. A filter must know the date: call `datetime.now(UTC)`, and run it with `kubesched serve`.
"""

from collections.abc import Sequence
from datetime import timedelta

from kubesched import MAX_NODE_SCORE, CycleState, NodeInfo, Pod, PreScorePlugin, ScorePlugin, Status

from . import LABEL, windows

HORIZON = timedelta(weeks=1)


class MaintenanceWindow(PreScorePlugin, ScorePlugin):
    def pre_score(self, state: CycleState, pod: Pod, nodes: Sequence[NodeInfo]) -> Status | None:
        created = pod.metadata.creation_timestamp
        if created is None:
            return Status.skip()
        state["scores"] = {
            name: MAX_NODE_SCORE * min(window.time_until(created), HORIZON) // HORIZON
            for name, window in windows.WINDOWS.items()
        }
        return None

    def score(self, state: CycleState, pod: Pod, node_info: NodeInfo) -> int:
        scores: dict[str, int] = state["scores"]
        return scores.get(node_info.node.metadata.labels.get(LABEL, ""), MAX_NODE_SCORE)
