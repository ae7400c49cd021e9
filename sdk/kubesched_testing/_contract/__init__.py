"""The rules that every plugin must keep, and a search for a cluster in which it breaks one."""

from kubesched_testing._contract._search import check_contract

__all__ = ["check_contract"]
