"""A few uncorrelated functions of one variable among many, the smoothest first."""

from dataclasses import replace

import numpy as np

from kernscope._runtime.arrays import is_sparse, to_host
from kernscope.engine.row_sums import block_rows
from kernscope.engine.runner import Runner
from kernscope.features import sets
from kernscope.features.feature_map import FeatureMap, FeatureSet
from kernscope.inputs.blind import Blind

_ALL_WAVES, _DEGREES = 400, (2, 6)
_ALL_FUNCTIONS, _FUNCTIONS = 1600, (4, 64)
"""What the variables share, and the least and most that one gets: for a column of numbers, and for
anything else. They bound the time, since every function meets every other."""
_ROWS_TO_A_FUNCTION, _LOCAL_COMPONENTS = 4, 16
_NOISE = 1e-8
"""A function that keeps less of its mean square is rounding, or a sum of the earlier ones."""


def functions_of(data: Blind, rows: np.ndarray, variables: int, runner: Runner) -> np.ndarray:
    """(rows, functions), fitted without sight of the other variables. They may be redundant."""
    wanted = _sets(data, variables)
    fitted, _ = FeatureMap.fit(data, wanted, runner, sparse_columns=1)
    step, blocks = block_rows(data.pooled), []
    for some in np.split(rows, range(step, len(rows), step)):
        seen = fitted.transform(to_host(data.pooled.take(some)))
        blocks.append(np.hstack([seen.features(each) for each in wanted]))
    return np.vstack(blocks)


def _sets(data: Blind, variables: int) -> list[FeatureSet]:
    pooled, degrees = data.pooled, int(np.clip(_ALL_WAVES // variables, *_DEGREES))
    local = replace(sets.LOCAL, fit=sets.components(_LOCAL_COMPONENTS))
    if is_sparse(data.rows(1)):
        return [sets.WIDE, sets.LINEAR, local]
    numbers = sum(pooled.feature(i).kind not in ("level", "blank") for i in range(pooled.width))
    if numbers <= 1:
        return [replace(sets.waves(degrees if numbers else 1), fit=None)]
    if not (room := _most(pooled.size, variables) // pooled.width):
        return [sets.WIDE, sets.LINEAR, local]
    return [sets.WIDE, replace(sets.waves(min(room, 2)), fit=None), local]


def _most(rows: int, variables: int) -> int:
    return int(np.clip(min(_ALL_FUNCTIONS // variables, rows // _ROWS_TO_A_FUNCTION), *_FUNCTIONS))


def orthonormal(centred: np.ndarray, squares: np.ndarray, variables: int) -> np.ndarray:
    """Gram-Schmidt, which keeps the functions' order. `squares` are their mean squares before they
    were centred. A constant is left with one function, of zeros.
    """
    gram, most = centred.T @ centred / len(centred), _most(len(centred), variables)
    steps = np.zeros((len(gram), 0))
    for index, unit in enumerate(np.eye(len(gram))):
        step = unit - steps @ (gram[index] @ steps)
        if steps.shape[1] < most and (variance := step @ gram @ step) > _NOISE * squares[index]:
            steps = np.column_stack([steps, step / np.sqrt(variance)])
    return (centred @ steps if steps.size else np.zeros((len(centred), 1))).astype(np.float32)
