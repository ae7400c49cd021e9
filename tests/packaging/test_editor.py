import pytest

pytestmark = pytest.mark.packaging

SOURCE = """\
from kubesched import CycleState, FilterPlugin, NodeInfo, Pod
from kubesched import testing

class Plugin(FilterPlugin):
    def filter(self, state: CycleState, pod: Pod, node_info: NodeInfo) -> None:
        """


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("pod.sp", "spec"),
        ("pod.spec.", "containers"),
        ("pod.spec.containers[0].", "resources"),
        ("pod.spec.containers[0].resources.", "requests"),
        ("pod.spec.containers[0].resources.requests['cpu'].", "milli_value"),
        ("for taint in node_info.node.spec.taints: taint.", "effect"),
        ("node_info.node.status.", "allocatable"),
        ("testing.make_pod().spec.", "containers"),
    ],
)
def test_an_editor_completes(from_wheel, typed, offered):
    import jedi  # Only the packaging session has it.

    environment = jedi.create_environment(from_wheel.program("python"), safe=False)
    project = jedi.Project(from_wheel.folder)
    script = jedi.Script(SOURCE + typed, environment=environment, project=project)
    (found,) = [each for each in script.complete() if each.name == offered]
    assert found.module_path.is_relative_to(from_wheel.venv)
