"""A plugin behind the scheduler extender protocol. Needs the `serve` extra.

There are two processes. The server runs no plugin code, so it outlives a crash or a hang there.

In the server, `endpoints` speaks HTTP and hands each body to `watched` or `unwatched`. `view` joins
the `watch`, the `placements` and the `link`, which gives jobs their turns on the `worker`.

In the `child`, `stages` (or, without a watch, `cycles`) drives the scheduler's one cycle and store.
"""
