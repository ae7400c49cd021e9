"""A gang at the head of a queue, whose plugin chooses victims, misses no chance to start."""

from support.simulating import node, simulate

POLICY = """
class Plugin(QueueSortPlugin, GroupPlugin, PreemptionPlugin):
    watches = [Pod]

    def queue_key(self, pod):
        return ()

    def strict_queue(self, pod):
        return pod.metadata.namespace

    def group(self, pod):
        return Group("gang", 4, within="rack") if pod.metadata.namespace == "lab" else None

    def evictable(self, state, pod, node_info):
        may_evict = pod.metadata.labels.get("evicts") or any(
            x.metadata.name == "signal" for x in self.handle.nodes["side"].pods
        )
        return node_info.pods if may_evict and pod.metadata.namespace == "lab" else []

    def __init__(self, config, handle):
        self.handle = handle
"""
NODES = [node(f"{rack}{n}", {"rack": rack}) for rack in "abc" for n in range(4)]
HEADER = "name,namespace,arrival,duration,replicas,cpu,node:rack,label:evicts\n"
BLOCKERS = "".join(f"blocker-{rack},,0,1d,1,4,{rack},\n" for rack in "abc")


def run(folder, rows):
    side = node("side", {"rack": "side"}, cpu=1)
    outcome = simulate(
        folder, [*NODES, side], HEADER + BLOCKERS + rows, "-o", "json", source=POLICY
    )
    return {each["name"]: each["start"] for each in outcome.json["runs"][0]["pods"]}


def test_it_preempts_as_soon_as_a_change_elsewhere_lets_it(tmp_path):
    others = "".join(f"small-{n},,{10 * n},5,1,1,side,\n" for n in range(1, 21))
    assert run(tmp_path, f"gang,lab,1,1h,4,4,,\n{others}signal,,500,1h,1,1,side,")["gang-0"] == 530


def test_a_later_member_may_evict_what_the_first_may_not(tmp_path):
    assert run(tmp_path, "gang,lab,1,1h,3,4,,\nleader,lab,1,1h,1,4,,yes")["leader"] == 31
