"""A plugin with `watches` in each of its forms. The shared guest has no cluster view."""

from functools import cache

import pytest

from kubesched_build import pipeline
from kubesched_build.source import PluginSource
from kubesched_scheduler.plugins import open_guest

FORMS = ["source", *(pytest.param(kind, marks=pytest.mark.slow) for kind in ("component", "core"))]


@cache
def built(source):
    return pipeline.build(PluginSource.find(source))


def guest_in(form, source):
    return open_guest(source if form == "source" else getattr(built(source), form))


def config_map(name, namespace="prices", **data):
    metadata = {"name": name, "namespace": namespace}
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data}
