"""Small plugins as source files, for tests of what is derived from a plugin's hooks."""

_METHODS = {
    "FilterPlugin": "def filter(self, state, pod, node_info): pass",
    "ScorePlugin": "def score(self, state, pod, node_info): return 1",
    "PermitPlugin": "def permit(self, state, pod, node_name): pass",
    "PostBindPlugin": "def post_bind(self, state, pod, node_name): pass",
    "PostFilterPlugin": (
        "def post_filter(self, state, pod, codes):"
        " return Status.unschedulable_and_unresolvable('nobody is evicted')"
    ),
}


def plugin_file(folder, interfaces, watches="", name="cheap"):
    """Write a plugin with these interfaces, which are separated by spaces."""
    names = interfaces.split()
    body = [f"watches = [{watches}]", *(_METHODS[each] for each in names)]
    head = f"from kubesched import {', '.join(names)}, Pod, Status, Watch\nprint('loading')\n"
    path = folder / f"{name}.py"
    path.write_text("\n    ".join([f"{head}class Plugin({', '.join(names)}):", *body]), "utf-8")
    return path
