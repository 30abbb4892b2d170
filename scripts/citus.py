"""A throwaway Citus cluster on loopback."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from scripts.cluster import Cluster, Settings
from scripts.server import Server


@contextmanager
def citus_nodes(server: Server, settings: Settings, shards: int) -> Iterator[list[Cluster]]:
    """A coordinator, then its two workers."""
    settings = {**settings, "shared_preload_libraries": "citus", "citus.shard_count": shards}
    with ExitStack() as stack:
        nodes = [stack.enter_context(Cluster(server, settings, tcp=True)) for _ in range(3)]
        coordinator, *workers = nodes
        for node in nodes:
            node.sql("CREATE EXTENSION citus")
        coordinator.sql(f"SELECT citus_set_coordinator_host('127.0.0.1', {coordinator.port})")
        for worker in workers:
            coordinator.sql(f"SELECT citus_add_node('127.0.0.1', {worker.port})")
        yield nodes
