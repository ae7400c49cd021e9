import os
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from kubesched_build import cache


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("KUBESCHED_CACHE_DIR", str(tmp_path))
    return tmp_path / "builds"


def files(folder):
    return sorted(path.name for path in folder.iterdir() if path.suffix != ".lock")


def test_keys_tell_parts_apart():
    assert cache.key("ab", "c") != cache.key("a", "bc")


def test_concurrent_builds_make_a_file_once():
    made, barrier = [], threading.Barrier(4)

    def fetch(_):
        barrier.wait()
        return cache.fetch("aa.wasm", lambda: made.append(1) or b"content")

    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(fetch, range(4)))
    assert made == [1]
    assert sorted(found for _, found in results) == [False, True, True, True]
    assert results[0][0].read_bytes() == b"content"


def test_a_failed_write_keeps_the_old_file_and_leaves_nothing_else(tmp_path, monkeypatch):
    def fail(_):
        raise OSError("the disk is full")

    target = tmp_path / "main.wasm"
    target.write_bytes(b"old")
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(OSError, match="full"):
        cache.write_whole(target, b"new")
    assert (files(tmp_path), target.read_bytes()) == (["main.wasm"], b"old")


def test_the_least_recently_used_go_first_and_recent_ones_stay(folder, monkeypatch):
    monkeypatch.setattr(cache, "LARGEST_SIZE", 30)
    for age, name in enumerate("abc"):
        os.utime(cache.fetch(name, lambda: bytes(10))[0], (age, age))
    assert cache.fetch("a", bytes)[1]
    cache.fetch("d", lambda: bytes(10))
    assert files(folder) == ["a", "c", "d"]
    cache.fetch("e", lambda: bytes(100))
    assert files(folder) == ["a", "d", "e"]
