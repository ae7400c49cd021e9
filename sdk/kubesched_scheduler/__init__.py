"""What kube-scheduler and its wasm host do around a plugin.

`manifests` reads objects, `cluster` stores them, `plugins` starts guests and pools their instances,
`cycle` schedules pods with them, and `profiles` orders them as a configuration says.
"""
