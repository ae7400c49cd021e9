"""ImageLocality prefers nodes that already have the pod's images.

An image counts for less the fewer nodes have it, so that pods do not pile up on the first node
that pulled it.
"""

from collections.abc import Sequence

from kubesched.helpers import image_size_score
from kubesched_scheduler.stock._census import Site
from kubesched_scheduler.stock._rule import Facts, Rule, Scores, read_all
from kubesched_scheduler.stock._template import Candidate
from kubesched_scheduler.stock._version import Version


class ImageLocality(Rule):
    @staticmethod
    def facts(version: Version) -> Facts:
        return Facts(("score",))

    def scores(self, pod: Candidate, names: Sequence[str]) -> Scores:
        spec, nodes = pod.template.spec, len(self.cluster.nodes)
        images = spec.images_with_volumes if self.version >= (1, 36) else spec.images
        # In 1.36 an image volume adds to a node's bytes, and not to the bytes that score 100.
        count = len(images if self.version >= (1, 37) else spec.images)
        holders_of = self.cluster.images.holders
        held = map(holders_of, images)
        sizes = tuple(int(size * (len(having) / nodes)) for size, having in held)
        if not any(sizes):
            return dict.fromkeys(names, 0)

        def score(site: Site) -> int:
            name, pairs = site.object.name, zip(images, sizes, strict=True)
            present = sum(size for image, size in pairs if name in holders_of(image)[1])
            return image_size_score(present, count)

        return read_all(self.memos.per_site((self.name, images, count, sizes), score), names)
