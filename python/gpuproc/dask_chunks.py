"""Computes the chunks of a call's Dask arrays one by one."""

import bisect
import itertools
import sys
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Mapping
from typing import Any

Graph = dict[Any, Any]


def constant(value: Any) -> tuple[Callable[[], Any]]:
    return (lambda: value,)


class DaskChunks:
    """Slicing an array and computing that would optimise its whole graph for every chunk."""

    def __init__(self, spare_bytes: Callable[[], int]) -> None:
        self.arrays: list[Any] = []
        self.given: Mapping[Hashable, Any] | None = None
        """Inside a task of Dask's: the chunks that it was given, by their keys."""
        self._spare_bytes = spare_bytes
        self._lock = threading.Lock()
        self._graph: Graph = {}
        self._needs: dict[Hashable, Any] = {}
        self._persisted: set[Hashable] = set()
        self._turns: dict[Hashable, threading.Lock] = {}
        """Has the keys that several tasks need."""
        self._kept: OrderedDict[Hashable, tuple[Any, int]] = OrderedDict()
        self._kept_bytes = 0

    def chunk_at(self, array: Any, start: list[int]) -> Any:
        import dask.threaded
        from dask.base import get_scheduler

        ends = (list(itertools.accumulate(sizes)) for sizes in array.chunks)
        key = (array.name, *map(bisect.bisect_right, ends, start))
        given = self.given
        if given is not None and key in given:
            return given[key]
        self._prepare()
        get = get_scheduler(collections=[array])
        # A task that waited for other tasks could wait for the only thread that might run them.
        if given is not None or get in (dask.threaded.get, dask.local.get_sync):
            return self._compute_here(key)
        return get(self._graph_of(key, self._graph.__getitem__, ()), [key])[0]

    def _prepare(self) -> None:
        from dask.core import flatten, get_dependencies, reverse_dict
        from dask.highlevelgraph import HighLevelGraph

        with self._lock:
            if self._graph:
                return
            whole = HighLevelGraph.merge(*(array.__dask_graph__() for array in self.arrays))
            keys = list(flatten([array.__dask_keys__() for array in self.arrays]))
            graph = dict(self.arrays[0].__dask_optimize__(whole, keys))
            # What is persisted on a cluster has no task.
            distributed = sys.modules.get("distributed")
            for future in distributed.futures_of(self.arrays) if distributed else []:
                graph[future.key] = future
                self._persisted.add(future.key)
            self._needs = {
                key: set() if key in self._persisted else get_dependencies(graph, key)
                for key in graph
            }
            users = reverse_dict(self._needs)
            self._turns = {key: threading.Lock() for key in graph if len(users[key]) > 1}
            self._graph = graph

    def _graph_of(self, key: Hashable, task_for: Callable[[Any], Any], shared: Any) -> Graph:
        """The tasks that `key` needs, with their values in place of any that are `shared`."""
        graph: Graph = {}
        waiting = [key]
        while waiting:
            if (next_key := waiting.pop()) in graph:
                continue
            if next_key != key and next_key in shared:
                graph[next_key] = constant(self._shared_value(next_key))
            else:
                graph[next_key] = task_for(next_key)
                waiting += self._needs[next_key]
        return graph

    def _local_task(self, key: Hashable) -> Any:
        return (self._graph[key].result,) if key in self._persisted else self._graph[key]

    def _compute_here(self, key: Hashable) -> Any:
        from dask.local import get_sync

        return get_sync(self._graph_of(key, self._local_task, self._turns), key)

    def _shared_value(self, key: Hashable) -> Any:
        """Keeps what was used last, such as a scene's mean, or a chunk that holds several bands."""
        from dask.local import get_sync
        from dask.sizeof import sizeof

        with self._turns[key]:
            with self._lock:
                if key in self._kept:
                    self._kept.move_to_end(key)
                    return self._kept[key][0]
            # Dask orders this part itself, and so frees each chunk of a reduction as it goes.
            value = get_sync(self._graph_of(key, self._local_task, ()), key)
            with self._lock:
                self._kept[key] = value, sizeof(value)
                self._kept_bytes += self._kept[key][1]
                while self._kept_bytes > self._spare_bytes():
                    self._kept_bytes -= self._kept.popitem(last=False)[1][1]
            return value
