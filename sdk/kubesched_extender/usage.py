"""Where a server keeps its usage history. `manifests` grants the right to just those objects."""

from kubesched_extender.needs import Rule

KEEP_USAGE = Rule("", "configmaps", ("get", "create", "patch"))
"""The server creates by server-side apply, so even `create` can be limited to names."""


def usage_maps(lease: str) -> tuple[str, str]:
    """Return the names of the history and of a damaged copy, given the name of the Lease."""
    return f"{lease}-usage", f"{lease}-usage-damaged"
