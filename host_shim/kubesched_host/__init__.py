"""The shim: runs plugins outside a cluster, as kube-scheduler and its wasm host would.

`guests` moves calls in and out of a plugin, `host` answers its imports, `plugin` adds the real
host's instance pool and defaults, `profiles` orders plugins, and `cycle` schedules pods with them.
"""
