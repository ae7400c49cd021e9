import pytest

from kubesched_cli.options import memory_size


@pytest.mark.parametrize(
    ("text", "size"),
    [("1.5Gi", 3 << 29), ("512M", 512_000_000), ("512MiB", 1 << 29), ("2097152", 2 << 20)],
)
def test_a_size_is_a_kubernetes_quantity(text, size):
    assert memory_size(text) == size
