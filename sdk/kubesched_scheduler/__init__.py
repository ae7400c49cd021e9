"""What kube-scheduler and its wasm host do around a plugin.

From the bottom up: `cluster` stores objects, `manifests` reads them from files, and `plugins`
starts guests. `stock` has the scheduler's own rules, and `cycle` takes one pod through the
hooks. `scheduling` decides which pod is next and who is evicted, `profiles` reads a
scheduler's configuration, and `simulation` replays a trace of jobs.
"""
