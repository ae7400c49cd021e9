"""How ImageLocality names a pod's images, and scores a node that has some of them."""

from kubesched._objects.status import MAX_NODE_SCORE
from kubesched._objects.types import Pod

_TOO_SMALL_TO_MATTER = 23 * 2**20
_LARGEST_PER_CONTAINER = 1000 * 2**20


def pod_images(pod: Pod, *, volumes: bool = False) -> list[str]:
    """Return the image of each init container and container, with `:latest` if it has no tag.

    With `volumes=True`, the image of each image volume follows. Those count from Kubernetes 1.36.
    """
    images = [each.image for each in pod.spec.init_containers + pod.spec.containers]
    if volumes:
        images += [each.image.reference for each in pod.spec.volumes if each.image]
    return [image if ":" in image.rpartition("/")[2] else f"{image}:latest" for image in images]


def image_size_score(size: int, containers: int) -> int:
    """Return ImageLocality's score for a node that has `size` bytes of a pod's images.

    The score is 0 up to 23 MiB, and reaches 100 at 1,000 MiB for each of the pod's containers.
    """
    if size <= _TOO_SMALL_TO_MATTER:
        return 0
    most = _LARGEST_PER_CONTAINER * containers
    return (
        MAX_NODE_SCORE * (min(size, most) - _TOO_SMALL_TO_MATTER) // (most - _TOO_SMALL_TO_MATTER)
    )
