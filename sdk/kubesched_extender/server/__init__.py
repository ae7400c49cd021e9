"""The process that listens. It never imports `plugin_process`.

A request arrives in `http`, and `verbs` decides what to ask the plugin. `jobs` gives each question
its turn in the plugin's process, which `supervisor` keeps alive. Before each question, `sync` sends
the changes that the watches in `kube` have put in `object_cache`. `placements` follows each pod
from its reservation to its binding. `leadership` says whether the server may write to the cluster.
"""
