import contextlib

import pytest

import nbgpu
from tests.support.cluster import Cluster


@pytest.fixture(scope="session")
def cluster(private_cache, tmp_path_factory):
    """With engines 0 and 1, which no test harms."""
    with contextlib.closing(Cluster(tmp_path_factory.mktemp("cluster"))) as started:
        started.engines = started.add(2)
        yield started


@pytest.fixture
def connected(cluster, on_cpu):
    yield nbgpu.connect(cluster.client)
    nbgpu.disconnect()


@pytest.fixture
def add_engine(cluster, on_cpu):
    """Starts one more, for this test alone."""
    added = []

    def add(**environment):
        added.extend(cluster.add(**environment))
        return added[-1]

    yield add
    nbgpu.disconnect()
    for engine in added:
        cluster.remove(engine)
