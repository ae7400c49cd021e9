"""Serves a plugin to a stock scheduler, through the scheduler extender protocol.

`kubesched serve` is two processes, so that a plugin which crashes or hangs can be replaced:

- `server` listens to the scheduler and talks to the API server. It runs no plugin code.
- `plugin_process` runs the plugin's hooks over a copy of the cluster. It opens no connection.
- `shared` holds what both import, including the messages that they exchange.

Those three packages need the `serve` extra. Other packages import only `processes`, which
starts the two, and `needs`, `settings` and `usage`.
"""
