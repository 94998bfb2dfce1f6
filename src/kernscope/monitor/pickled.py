"""The migration from a monitor that version 0.1.0 pickled, which may since have been gzipped."""

import gzip
import io
import pickle
import zlib
from contextlib import suppress
from typing import Any

from kernscope.features.axes import Axes, Standard
from kernscope.features.scores import NormalScores
from kernscope.inputs.batches import TableBatches
from kernscope.inputs.pooled import Feature
from kernscope.inputs.tables.codes import LevelCode, NumberCode, TermCode
from kernscope.inputs.tables.encoder import TableEncoder
from kernscope.kernels.ladder import Rungs
from kernscope.monitor.arrival import ArrayBatches
from kernscope.monitor.betting import Gamblers
from kernscope.monitor.intake import Intake
from kernscope.monitor.lens import Lens, score_map
from kernscope.monitor.state import State
from kernscope.monitor.watchers import Finding, FixedWatcher, Learnt, WitnessWatcher
from kernscope.notes import Note

_GZIP = b"\x1f\x8b"


class _Bare:
    """Takes the attributes of a class that is gone or has changed."""


class _Partial:
    """Stands for `partial(_array_rows, ...)`, and calls nothing."""

    def __init__(self, *_: object) -> None:
        pass

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.batches = ArrayBatches(*state[1])


_OURS: dict[str, type] = {
    **{f"inputs.codes.{code.__name__}": code for code in (LevelCode, NumberCode, TermCode)},
    "inputs.encoder.TableEncoder": TableEncoder,
    "inputs.pooled.Feature": Feature,
    "kernels.ladder.Rungs": Rungs,
    "monitor.watchers.Finding": Finding,
    "statistics.axes.Axes": Axes,
} | dict.fromkeys(
    """inputs.batches.TableBatches monitor.betting.Gamblers monitor.monitor.Monitor
    monitor.monitor._array_rows monitor.status.ColumnDrift monitor.status.Status
    monitor.views.Standard monitor.views.Views monitor.watchers.FixedWatcher
    monitor.watchers.WitnessWatcher results.table.Table statistics.columns.NormalScores""".split(),  # noqa: SIM905
    _Bare,
)
_LIBRARIES = """builtins.range __builtin__.xrange __builtin__.object __builtin__.tuple
    copy_reg._reconstructor _codecs.encode numpy.dtype numpy.float64 numpy.ndarray
    numpy._core.multiarray._reconstruct numpy._core.multiarray.scalar
    numpy._core.numeric._frombuffer numpy.random._pcg64.PCG64
    numpy.random._pickle.__bit_generator_ctor numpy.random._pickle.__generator_ctor
    numpy.random.bit_generator.SeedSequence
    numpy.random.bit_generator.__pyx_unpickle_SeedSequence __builtin__.bytes""".split()  # noqa: SIM905


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        path = f"{module}.{name}"
        if path in _LIBRARIES:
            return super().find_class(module, name)
        if path == "functools.partial":
            return _Partial
        if module.startswith("kernscope.") and (own := _OURS.get(path.removeprefix("kernscope."))):
            return type(name, (own,), {}) if own is _Bare else own
        raise pickle.UnpicklingError(f"it names {path}, which no monitor of version 0.1.0 holds")


def is_pickled_monitor(start: bytes) -> bool:
    if start.startswith(_GZIP):
        with suppress(zlib.error):
            start = zlib.decompressobj(wbits=31).decompress(start, 128)
    return b"kernscope.monitor.monitor" in start[:128]


def unpickled(content: bytes) -> State:
    content = gzip.decompress(content) if content.startswith(_GZIP) else content
    old = _Unpickler(io.BytesIO(content)).load()
    views, fixed, notes = old._views, old._fixed, tuple(map(Note, old._notes))
    columns = views._columns
    scores = NormalScores(columns._knots, columns._quantiles, columns._on_knot, columns._standard)
    steps = {"principal": views._axes} | {
        f"rung {i}": own for i, own in enumerate(views._kernel_axes)
    }
    map_ = score_map(scores, views._points, views._rungs, steps)
    landmark_rows = [int(fixed._names[view].split()[-1]) for view in fixed._landmarks]
    is_array = isinstance(old._encode, _Partial)
    return State(
        alpha=old._alpha,
        seed=old._seed,
        rng=old._rng,
        size=old._size,
        notes=notes,
        encode=old._encode.batches if is_array else TableBatches(old._encode.encoder, notes),
        lens=Lens(map_, _standard(views._fixed), _standard(views._features), views.fitted),
        kept=old._witnesses[0]._kept,
        intake=Intake(rows=fixed.gamblers.rows),
        fixed=FixedWatcher(_gamblers(fixed.gamblers), landmark_rows),
        witnesses=list(map(_witness, old._witnesses)),
        guard=None,
        batches=old._batches,
        alarm_batch=old._alarm_batch,
        since=old._since,
    )


def _standard(old: Any) -> Standard:
    return Standard(old._mean, 1 / old._deviation)


def _gamblers(old: Any) -> Gamblers:
    return Gamblers(**{name.lstrip("_"): value for name, value in vars(old).items()})


def _witness(old: Any) -> WitnessWatcher:
    learnt = None
    if old._gamblers is not None:
        learnt = Learnt(
            old._witnesses, old._spots, _standard(old._standard), _gamblers(old._gamblers)
        )
    return WitnessWatcher(old._total, old._recent, old._rows, learnt, old.finding)
