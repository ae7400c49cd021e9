"""Work that makes CPython copy and fill memory, and take remainders."""

import itertools
import json
import zlib

from kubesched import FilterPlugin, Status

SIZE = 2**16
_PATTERN = bytes(number * 7 % 251 for number in range(251)) * (SIZE // 251 + 1)


def checksum(steps):
    """Apply `[kind, target, source, size]` steps to a buffer, and return a checksum of them all."""
    buffer = bytearray(_PATTERN[:SIZE])
    view, total = memoryview(buffer), 0
    for kind, target, source, size in steps:
        if kind == "move":
            view[target : target + size] = view[source : source + size]
        elif kind == "fill":
            view[target : target + size] = bytes([source % 256]) * size
        elif kind == "join":
            total = zlib.crc32(buffer[source : source + size] + buffer[target:][:size], total)
        else:
            total = pow(total + target, source, size + 1) + total % (size + 1)
        total = zlib.crc32(buffer, total)
    return total


class Checksum(FilterPlugin):
    """Refuses every node, with the checksum of the pod's `steps` as the reason.

    A pod with the annotation `trap` runs on until the budget traps it.
    """

    def filter(self, state, pod, node_info):
        annotations = pod.metadata.annotations
        if "trap" in annotations:
            sum(itertools.count())
        return Status.unschedulable(str(checksum(json.loads(annotations["steps"]))))
