"""A plugin behind the scheduler extender protocol. Needs the `serve` extra.

`server` speaks HTTP and hands each body to `worker`, a child process in which `cycles` runs the
plugin. The child imports no HTTP server, and the parent runs no plugin code.
"""
