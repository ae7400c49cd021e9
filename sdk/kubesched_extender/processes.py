"""Where each of the two processes starts.

Each function imports its own half, so that neither process loads the other's code.
"""

from typing import Any

from kubesched_extender.settings import ClusterSettings, PluginFor, ServerSettings


def serve(plugin: PluginFor, settings: ServerSettings, cluster: ClusterSettings) -> None:
    """Return after SIGTERM or Ctrl-C. Call it from the main thread."""
    from kubesched_extender.server.main import main

    main(_run_plugin, plugin, settings, cluster)


def _run_plugin(*args: Any) -> None:
    from kubesched_extender.plugin_process.main import main

    main(*args)
