"""The admission policies that put our scheduling gate on new pods, and limit who lifts it how."""

import json
import re
from collections.abc import Iterator, Sequence

from kubesched._internal import InputError
from kubesched_deploy.deployment._identity import Identity, Manifest
from kubesched_deploy.deployment._rbac import role
from kubesched_deploy.deployment._routes import Route
from kubesched_deploy.names import LABEL_KEY
from kubesched_extender.needs import UNGATE
from kubesched_scheduler.manifests.objects import Warn
from kubesched_scheduler.scheduling import OUR_GATE

_GROUP = "admissionregistration.k8s.io"
_BETA, _STABLE = 34, 36
"""The first Kubernetes 1.x with each version of MutatingAdmissionPolicy."""
_SUFFIX = "-gate"
_GATES = "object.spec.?schedulingGates.orValue([])"
_BY_HAND = f"put the scheduling gate {OUR_GATE} in your pod templates"


def gating_objects(route: Route, labels: Sequence[str], minor: int, warn: Warn) -> list[Manifest]:
    """With `labels`, only the pods that have one of those keys are gated."""
    if not (route.needs and route.needs.plans):
        raise InputError(
            "--gate is for a plugin that has a queue hook or groups, or that preempts; nothing"
            " would remove the gate from this plugin's pods"
        )
    for key in labels:
        if not re.fullmatch(LABEL_KEY, key, re.ASCII):
            raise InputError(f"--gate-label: {key!r} is not a label's key, such as example.com/job")
    identity = route.identity
    # The right has a role of its own, which stays when --gate is later left out: the server then
    # still has to release the pods that are gated.
    found = [*_guard(identity), *role(identity, ":gate", None, [UNGATE.manifest])]
    if minor < _BETA:
        warn(f"Kubernetes 1.{minor} has no MutatingAdmissionPolicy, so {_BY_HAND}")
        return found
    if minor < _STABLE:
        warn(
            f"on Kubernetes 1.{minor}, the API server needs"
            " --feature-gates=MutatingAdmissionPolicy=true and"
            f" --runtime-config={_GROUP}/v1beta1=true. If you cannot set those, leave out the"
            f" MutatingAdmissionPolicy and its bindings, and {_BY_HAND}"
        )
    return [*found, *_gate(identity, labels, "v1" if minor >= _STABLE else "v1beta1")]


def no_gating(identity: Identity, minor: int) -> list[Manifest]:
    """Return a policy that gates no pod, to replace one from --gate: `kubectl apply` deletes none.

    Before the kind is stable, a cluster may lack it, and would refuse the policy.
    """
    if minor < _STABLE:
        return []
    spec = _mutation({"gating-is-off": "false"})
    return [*_bound(identity, "v1", "MutatingAdmissionPolicy", spec, [])]


def _gate(identity: Identity, labels: Sequence[str], version: str) -> Iterator[Manifest]:
    conditions = {
        "ours": f"object.spec.?schedulerName.orValue('') == '{identity.scheduler_name}'",
        # The API server refuses a pod that has both a node and a gate.
        "pending": "object.spec.?nodeName.orValue('') == ''",
        "ungated": f"!{_GATES}.exists(gate, gate.name == '{OUR_GATE}')",
    }
    if labels:  # A binding stays when its --gate-label is later left out.
        keys = json.dumps([*labels])
        conditions["labelled"] = f"{keys}.exists(key, key in object.metadata.?labels.orValue({{}}))"
    spec = _mutation(conditions)
    # A selector, unlike a condition, spares every other pod the cost of evaluating CEL. One
    # selector cannot say "or", so each label has a binding.
    selectors = ({"matchExpressions": [{"key": key, "operator": "Exists"}]} for key in labels)
    bindings = [{"matchResources": {"objectSelector": each}} for each in selectors]
    return _bound(identity, version, "MutatingAdmissionPolicy", spec, bindings or [{}])


def _mutation(conditions: dict[str, str]) -> Manifest:
    # An apply configuration would be shorter, but fails for a pod that repeats a variable's name.
    # On Kubernetes 1.37, so does a patch whose value has the pod's own gates in it.
    gate, add = f"{{'name': '{OUR_GATE}'}}", "op: 'add', path: '/spec/schedulingGates"
    patch = (
        f"size({_GATES}) == 0 ? [JSONPatch{{{add}', value: [{gate}]}}]"
        f" : [JSONPatch{{{add}/-', value: {gate}}}]"
    )
    return {
        **_matching("CREATE", conditions),
        "failurePolicy": "Ignore",  # A pod without the gate is scheduled just as well.
        "reinvocationPolicy": "Never",
        "mutations": [{"patchType": "JSONPatch", "jsonPatch": {"expression": patch}}],
    }


def _guard(identity: Identity) -> Iterator[Manifest]:
    """The right to patch pods would otherwise let a plugin change the image of any pod."""
    account = f"system:serviceaccount:{identity.namespace}:{identity.name}"
    only = f"kubesched may only remove the scheduling gate {OUR_GATE}"
    rules = (
        "[variables.new, variables.old].all(spec, spec.all(key, key == 'schedulingGates'"
        " || variables.new[?key] == variables.old[?key]))",
        f"oldObject.spec.?schedulingGates.orValue([]).all(gate, gate.name == '{OUR_GATE}'"
        f" || gate in {_GATES})",
    )
    specs = {"new": "dyn(object.spec)", "old": "dyn(oldObject.spec)"}
    spec = {
        **_matching("UPDATE", {"ours": f"request.userInfo.username == '{account}'"}),
        "failurePolicy": "Fail",
        "variables": _named(specs),
        "validations": [{"expression": rule, "message": only} for rule in rules],
    }
    binding = {"validationActions": ["Deny"]}
    return _bound(identity, "v1", "ValidatingAdmissionPolicy", spec, [binding])


def _matching(operation: str, conditions: dict[str, str]) -> Manifest:
    pods = {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"]}
    return {
        "matchConstraints": {"resourceRules": [pods | {"operations": [operation]}]},
        "matchConditions": _named(conditions),
    }


def _named(expressions: dict[str, str]) -> list[Manifest]:
    return [{"name": name, "expression": text} for name, text in expressions.items()]


def _bound(
    identity: Identity, version: str, kind: str, spec: Manifest, bindings: Sequence[Manifest]
) -> Iterator[Manifest]:
    api_version, policy = f"{_GROUP}/{version}", {"policyName": identity.name + _SUFFIX}
    yield identity.object(api_version, kind, _SUFFIX, None, spec=spec)
    for number, binding in enumerate(bindings, start=1):
        suffix = f"{_SUFFIX}-{number}"
        yield identity.object(api_version, f"{kind}Binding", suffix, None, spec=policy | binding)
