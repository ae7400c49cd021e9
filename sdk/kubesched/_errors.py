"""Errors that say whose problem it is. Each message names the file, the place and the fix."""


class KubeschedError(Exception):
    """A failure to show as a message, with no stack dump."""

    exit_status = 1


class InputError(KubeschedError):
    """A file, flag or setting that the user gave is wrong."""

    exit_status = 2


class PluginError(KubeschedError):
    """The plugin is malformed, failed to start, trapped or passed a limit."""


class ToolchainError(KubeschedError):
    """componentize-py or wasmtime did something that kubesched does not expect."""
