"""A comparison as JSON."""

import json
from typing import Any

from kubesched_deploy.compare import Comparison, Figure, Summary


def text(comparison: Comparison) -> str:
    figures = (*comparison.totals, *comparison.allocation, *comparison.zones)
    content = {
        "baseline": _run(comparison.baseline),
        "baselineAgain": _run(comparison.again),
        "plugin": _run(comparison.plugin),
        "noise": {"podsMoved": comparison.moved(comparison.again)},
        "changes": [_figure(figure) for figure in figures if figure.change],
        "workloads": [
            {"name": each.name, "pods": each.pods, **_figure(each.figure)}
            for each in comparison.workloads
        ],
        "refused": comparison.refused,
    }
    return json.dumps(content, indent=2)


def _run(run: Summary) -> dict[str, Any]:
    return {
        "placed": len(run.placed),
        "pending": len(run.pending),
        "evicted": len(run.evicted),
        "nodesUsed": len(run.used),
        "podsPerSecond": run.pods_per_second,
        "reasons": dict(run.reasons.most_common()),
        "allocation": {
            name: {
                **run.share(name)._asdict(),
                "percent": run.share(name).percent,
                "percentOnUsedNodes": run.share(name, run.used).percent,
            }
            for name in run.resources
        },
        "zones": run.zones,
        "fullness": run.fullness,
        "placements": dict(sorted(run.placed.items())),
        "pendingPods": dict(sorted(run.pending.items())),
        "evictedPods": sorted(run.evicted),
        "evictions": {
            address: {
                "node": each.node,
                "preemptor": each.preemptor,
                "by": each.by,
                "brokenBudget": each.broken_budget,
            }
            for address, each in sorted(run.evicted.items())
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
