import os
import secrets
import shutil
import tempfile
from contextlib import contextmanager
from unittest.mock import patch

import pytest

from tests.harness.world import World


@pytest.fixture
def world(tmp_path):
    return World(tmp_path)


@pytest.fixture(scope="module")
def private_ray():
    """Ray's token and files stay out of the home folder. Its socket paths must be short."""
    folder = tempfile.mkdtemp(prefix="r", dir="/tmp")
    with patch.dict(os.environ, RAY_AUTH_TOKEN=secrets.token_hex(), RAY_TMPDIR=folder):
        yield
    shutil.rmtree(folder, ignore_errors=True)


class Loopback:
    """A real cluster on this machine. Each node's processes see its name in NODE."""

    def __init__(self, cluster):
        self.cluster, self.address = cluster, None

    def add(self, name, cores=None, **options):
        usable = os.sched_getaffinity(0)
        os.sched_setaffinity(0, sorted(usable)[:cores])
        try:
            with patch.dict(os.environ, NODE=name):
                node = self.cluster.add_node(include_dashboard=False, **options)
        finally:
            os.sched_setaffinity(0, usable)
        self.address = self.cluster.address
        return node

    def kill(self, node):
        self.cluster.remove_node(node, allow_graceful=False)

    @contextmanager
    def joined_by(self, name, **options):
        node = self.add(name, **options)
        try:
            yield node
        finally:
            if node in self.cluster.worker_nodes:
                self.cluster.remove_node(node)


@pytest.fixture(scope="module")
def loopback(private_ray):
    from ray.cluster_utils import Cluster

    from asrbench.cluster.connection import loopback_only

    quick = {"health_check_period_ms": 500, "health_check_initial_delay_ms": 0}
    with loopback_only():
        cluster = Cluster(shutdown_at_exit=False)
        try:
            made = Loopback(cluster)
            made.add("head", _system_config=quick)
            yield made
        finally:
            cluster.shutdown()
