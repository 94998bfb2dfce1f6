"""A monitor's file: a zip of `monitor.json`, which holds its records, and their arrays as .npy.

The names of these records and of their fields are the format. To change one, raise VERSION and
migrate the older files in `read`; tests/stored has a file of each version.
"""

import io
import json
import math
import os
import zipfile
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any

import numpy as np

from kernscope._runtime.saving import require_replaceable, save
from kernscope.errors import InputError
from kernscope.features.axes import Axes, Standard
from kernscope.features.feature_map import FeatureMap
from kernscope.features.landmarks import Landmarks
from kernscope.features.leverage import Leverage
from kernscope.features.relations import Relations
from kernscope.features.scores import NormalScores
from kernscope.features.screening import Screened
from kernscope.inputs.batches import TableBatches
from kernscope.inputs.pooled import Feature
from kernscope.inputs.tables.codes import LevelCode, NumberCode, TermCode
from kernscope.inputs.tables.columns import Spelling
from kernscope.inputs.tables.encoder import TableEncoder
from kernscope.kernels.euclidean import Located, Space
from kernscope.kernels.ladder import Rungs
from kernscope.monitor.arrival import ArrayBatches
from kernscope.monitor.betting import Gamblers
from kernscope.monitor.claims import Claim
from kernscope.monitor.gauges import Gauges
from kernscope.monitor.guards import EventGuard, SeriesGuard
from kernscope.monitor.history import Entries, History
from kernscope.monitor.intake import Intake, Popular
from kernscope.monitor.job import Job
from kernscope.monitor.joint import Gap, Ingredients, Trial, Trials
from kernscope.monitor.lens import Lens
from kernscope.monitor.novelty import Novelty, Stretch
from kernscope.monitor.patterns import OddPairs, Scored, Segments, Shapes
from kernscope.monitor.pickled import is_pickled_monitor, unpickled
from kernscope.monitor.ruler import Counts, Ruler
from kernscope.monitor.scout import Inquiry, Proof, Scout
from kernscope.monitor.starts import Starts
from kernscope.monitor.state import State
from kernscope.monitor.status import ColumnDrift, Description
from kernscope.monitor.suspects import Suspects
from kernscope.monitor.texts import TextBatches
from kernscope.monitor.timeline import Timeline
from kernscope.monitor.tolerance import Tolerance
from kernscope.monitor.upgrading import upgraded
from kernscope.monitor.vocabulary import Vocabulary, WordChange
from kernscope.monitor.watchers import Finding, FixedWatcher, Learnt, WitnessWatcher
from kernscope.notes import Note, Weight

VERSION = 3
"""Format 1 had no scout, and a monitor from it goes on without one. Format 2 had no history."""

_INDEX = "monitor.json"
_RECORDS = {
    record.__name__: record
    for group in (
        (State, Intake, Timeline, Gamblers, Finding, FixedWatcher, WitnessWatcher, Learnt),
        (EventGuard, SeriesGuard, Lens, FeatureMap, NormalScores, Axes, Standard),
        (Landmarks, Space, Located, Rungs, ArrayBatches, TableBatches, TableEncoder),
        (NumberCode, LevelCode, TermCode, Spelling, Feature),
        (Scout, Scored, Inquiry, Suspects, Claim, Segments, OddPairs, Relations, Leverage),
        (Shapes, Screened, Proof, TextBatches, History, Entries, Job, Novelty, Stretch),
        (Ruler, Counts, Tolerance, Gauges, Trials, Trial, Ingredients, Gap),
        (Popular, Starts, Vocabulary, WordChange, Description, ColumnDrift),
    )
    for record in group
}
_PRECISIONS = {"float32": np.float32, "float64": np.float64}


def require_monitor_path(path: str | os.PathLike[str]) -> None:
    """A monitor may replace an earlier monitor, and no other file."""
    require_replaceable(
        path, "a monitor", lambda start: _is_saved(start) or is_pickled_monitor(start)
    )


def write(state: State, path: str | os.PathLike[str]) -> None:
    require_monitor_path(path)
    arrays: list[np.ndarray] = []
    index = {"format": "kernscope monitor", "version": VERSION, "state": _plain(state, arrays)}
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        archive.writestr(_INDEX, json.dumps(index, allow_nan=False))
        for number, array in enumerate(arrays):
            with archive.open(f"{number}.npy", "w", force_zip64=True) as file:
                np.save(file, array, allow_pickle=False)
    save(path, content.getvalue())


def read(path: str | os.PathLike[str]) -> State:
    try:
        content = Path(path).expanduser().read_bytes()
    except (OSError, TypeError, ValueError) as error:
        raise InputError(f"{path} cannot be read: {getattr(error, 'strerror', error)}.") from error
    if not (_is_saved(content) or is_pickled_monitor(content)):
        raise InputError(f"{path} is not a monitor's file, or its start is damaged.")
    try:
        if not _is_saved(content):
            return upgraded(unpickled(content))
        with zipfile.ZipFile(io.BytesIO(content)) as archive:  # which checks each part's CRC
            index = json.loads(archive.read(_INDEX))
            if index["version"] <= VERSION:
                state = _rebuilt(index["state"], archive)
                return state if index["version"] == VERSION else upgraded(state)
    except Exception as error:  # damage can surface as nearly any error
        raise InputError(
            f"{path} is damaged, and cannot be loaded: {error!r}. Restore a copy, or start anew."
        ) from error
    raise InputError(
        f"{path} is from a newer kernscope: its format is {index['version']}, and this one reads "
        f"up to {VERSION}. Upgrade kernscope."
    )


def _is_saved(start: bytes) -> bool:
    return start.startswith(b"PK") and start[30:].startswith(_INDEX.encode())


def _plain(value: Any, arrays: list[np.ndarray]) -> object:
    """JSON for a value. Whatever JSON lacks is an object, with one key that says what it is."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, np.ndarray):
        arrays.append(value)
        return {"array": len(arrays) - 1}
    if isinstance(value, Note):
        return {"note": [str(value), value.kind, int(value.weight)]}
    if isinstance(value, type):
        return {"precision": np.dtype(value).name}
    if isinstance(value, np.random.Generator):
        return {"random": json.dumps(value.bit_generator.state)}
    if _RECORDS.get(type(value).__name__) is type(value):
        names = [field.name for field in fields(value)] if is_dataclass(value) else value._fields
        return {
            type(value).__name__: {name: _plain(getattr(value, name), arrays) for name in names}
        }
    if isinstance(value, Mapping):
        return {"dict": [[key, _plain(item, arrays)] for key, item in value.items()]}
    if isinstance(value, list | tuple):
        return {type(value).__name__: [_plain(item, arrays) for item in value]}
    return {"float": str(value)} if isinstance(value, float) and not math.isfinite(value) else value


def _rebuilt(plain: Any, archive: zipfile.ZipFile) -> Any:
    if not isinstance(plain, dict):
        return plain
    [(kind, content)] = plain.items()
    match kind:
        case "array":
            return np.load(io.BytesIO(archive.read(f"{content}.npy")), allow_pickle=False)
        case "note":
            return Note(content[0], content[1], Weight(content[2]))
        case "precision":
            return _PRECISIONS[content]
        case "random":
            rng = np.random.default_rng(0)
            rng.bit_generator.state = json.loads(content)
            return rng
        case "dict":
            return {key: _rebuilt(item, archive) for key, item in content}
        case "list" | "tuple":
            items = [_rebuilt(item, archive) for item in content]
            return items if kind == "list" else tuple(items)
        case "float":
            return float(content)
    return _RECORDS[kind](**{name: _rebuilt(item, archive) for name, item in content.items()})
