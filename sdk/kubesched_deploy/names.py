"""Kubernetes' rules for names, and the one name that a second scheduler's objects share."""

import hashlib
import re

PREFIX = "kubesched-"
_LABEL = r"[a-z0-9](?:[-a-z0-9]{0,61}[a-z0-9])?"
LABEL_VALUE = r"[A-Za-z0-9](?:[-\w.]{0,61}[A-Za-z0-9])?"
LABEL_KEY = rf"(?:(?=[^/]{{1,253}}/){_LABEL}(?:\.{_LABEL})*/)?{LABEL_VALUE}"
_EXTENDED_RESOURCE = re.compile(
    rf"(?!requests\.)(?!.*kubernetes\.io/)(?=.{{1,244}}/){_LABEL}(?:\.{_LABEL})*"
    rf"/{LABEL_VALUE}",
    re.ASCII,
)


def is_label(name: str) -> bool:
    return bool(re.fullmatch(_LABEL, name))


def is_extended_resource(name: str) -> bool:
    return bool(_EXTENDED_RESOURCE.fullmatch(name))


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def own_name(scheduler_name: str) -> str:
    """The prefix keeps it from being another component's. A profile's name may be any text."""
    name = PREFIX + scheduler_name
    return name if is_label(name) else PREFIX + digest(scheduler_name)[:10]
