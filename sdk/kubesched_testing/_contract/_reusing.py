"""The rule that pods with one key get the same results, for a plugin with `keep_nodes`.

Only the wasm scheduler reuses those results. For a plugin with `watches`, the cycle checks the key.
"""

from kubesched import Code, Pod
from kubesched_testing._contract._cases import Breach, Facts, Run
from kubesched_testing._failures import KeepingGuest
from kubesched_testing._results import Outcome

__tracebackhide__ = True


def complete_key(run: Run) -> None:
    if run.sees_pods or not getattr(run.plugin._program.plugin_class, "keep_nodes", None):
        return
    native = run._replace(plugin=run.plugin._twin()) if run.plugin.wasm else run
    kept: dict[tuple[str, str], tuple[Pod, object]] = {}
    with native.session() as session:
        guest = session._plugin.guest
        assert isinstance(guest, KeepingGuest)
        for pod in run.pods:
            guest.reuse_keys.clear()
            results = _reusable(session.schedule(pod), scores=not run.has("normalizescore"))
            for key in guest.reuse_keys[-1:]:
                for what, result in results.items():
                    earlier, old = kept.setdefault((key, what), (pod, result))
                    if result != old:
                        raise Breach(
                            f'{what} is {old!r} for pod "{earlier.metadata.name}" and {result!r}'
                            f' for pod "{pod.metadata.name}", but both give handle.reuse_results'
                            f" the key {key!r}; put in the key everything that filter and score"
                            " read, other than the node",
                            run,
                        )


def _reusable(outcome: Outcome, *, scores: bool) -> Facts:
    calls = [call for call in outcome.calls if call.status.code != Code.ERROR]
    return {
        **{f'the verdict on "{c.node}"': c.status for c in calls if c.hook == "filter"},
        **{f'the score of "{c.node}"': c.score for c in calls if c.hook == "score" and scores},
    }
