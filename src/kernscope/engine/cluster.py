"""The same tasks on a Dask cluster."""

import uuid
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Generic, cast

import numpy as np

from kernscope._runtime.arrays import is_dask, to_host
from kernscope._runtime.extras import require
from kernscope.engine.runner import Runner, Task, Value
from kernscope.inputs.pooled import Pooled
from kernscope.kernels.base import Bound, Points

if TYPE_CHECKING:
    from distributed import Client


@dataclass(frozen=True)
class ClusterRunner(Runner):
    """Everything enters the task graph, never by scatter, so a lost worker's share is redone."""

    client: "Client" = None

    def rows(self, pooled: Pooled, rows: np.ndarray) -> object:
        return to_host(pooled.select(rows))

    def points(self, bound: Bound, pooled: Pooled, rows: np.ndarray) -> Task[Points]:
        if any(map(is_dask, pooled.parts)):
            return Task(bound.prepare, self.rows(pooled, rows))
        return cast(Task[Points], bound.pooled_points(pooled, rows))  # made here, and sent as it is

    def keep(self, tasks: Sequence[Task[Value]], work: float = np.inf) -> list[Value]:
        return cast(list[Value], tasks)  # one node in the graph serves every task that uses it

    def _results(self, tasks: Sequence[Task[Value]], work: float) -> Iterator[Value]:
        dask = require("dask", "dask")
        nodes: dict[int, object] = {}

        def node(item: object) -> object:
            if id(item) not in nodes:
                name = f"kernscope-{uuid.uuid4().hex}"
                if isinstance(item, Task):
                    arguments = map(node, (item.function, *item.arguments))
                    nodes[id(item)] = dask.delayed(_call, pure=False)(*arguments)
                elif is_dask(item):
                    nodes[id(item)] = item
                else:
                    nodes[id(item)] = dask.delayed(_Held(item), name=name, traverse=False)
            return nodes[id(item)]

        futures = self.client.compute([node(task) for task in tasks])[::-1]
        try:
            while futures:
                yield futures.pop().result()
        finally:
            if futures:
                self.client.cancel(futures)


class _Held(Generic[Value]):
    """A value that Dask must pass along as it is, not look into or call."""

    def __init__(self, value: Value) -> None:
        self.value = value


def _call(function: _Held[Callable[..., Value]], *items: object) -> Value:
    return function.value(*(item.value if isinstance(item, _Held) else item for item in items))
