"""A comparison as JSON."""

import json
from typing import Any

from kubesched_deploy.compare import Comparison, Figure, Summary


def text(comparison: Comparison) -> str:
    figures = (*comparison.totals, *comparison.allocation, *comparison.zones)
    content = {
        "baseline": _side(comparison.baseline),
        "baselineAgain": _side(comparison.again),
        "plugin": _side(comparison.plugin),
        "noise": {"podsMoved": comparison.moved(comparison.again)},
        "changes": [_figure(figure) for figure in figures if figure.change],
        "workloads": [
            {"name": each.name, "pods": each.pods, **_figure(each.figure)}
            for each in comparison.workloads
        ],
        "refused": comparison.refused,
    }
    return json.dumps(content, indent=2)


def _side(side: Summary) -> dict[str, Any]:
    return {
        "placed": len(side.placed),
        "pending": len(side.pending),
        "evicted": len(side.evicted),
        "nodesUsed": len(side.used),
        "podsPerSecond": side.pods_per_second,
        "reasons": dict(side.reasons.most_common()),
        "allocation": {
            name: {
                **side.share(name)._asdict(),
                "percent": side.share(name).percent,
                "percentOnUsedNodes": side.share(name, side.used).percent,
            }
            for name in side.resources
        },
        "zones": side.zones,
        "fullness": side.fullness,
        "placements": dict(sorted(side.placed.items())),
        "pendingPods": dict(sorted(side.pending.items())),
        "evictedPods": sorted(side.evicted),
        "evictions": {
            address: {
                "node": each.node,
                "preemptor": each.preemptor,
                "by": each.by,
                "brokenBudget": each.broken_budget,
            }
            for address, each in sorted(side.evicted.items())
        },
    }


def _figure(figure: Figure) -> dict[str, Any]:
    return {
        "figure": figure.label,
        "baseline": figure.baseline,
        "baselineAgain": figure.again,
        "plugin": figure.plugin,
        "change": figure.change,
    }
