"""The migration of a state from before format 3. It goes on by its own rules, and gains a history
and what a reset needs.
"""

import numpy as np

from kernscope.monitor.betting import Gamblers
from kernscope.monitor.fitting import measure_reference
from kernscope.monitor.history import History
from kernscope.monitor.state import State
from kernscope.monitor.verdict import recorded_status


def upgraded(state: State) -> State:
    width, gamblers = state.lens.width, state.fixed.gamblers
    if state.scout is None:
        state.history = History.start(np.full((2, width), np.nan), len(state.columns))
    else:
        rows = state.encoding.pooled(np.vstack([state.scout.kept.rows, state.scout.unranked.rows]))
        measure_reference(state, rows, rows)
    # The stream is mixed into the counts. The kept rows give the columns' again, and after a reset
    # the other fixed views rank the stream among itself.
    columns = Gamblers.start(width)
    columns.watch(state.kept[:, :width])
    state.reference_counts = np.pad(columns.counts, [(0, len(gamblers.counts) - width), (0, 0)])
    if state.batches:
        state.history.add(batch=state.batches, rows=state.intake.rows, ranked=gamblers.rows)
        recorded_status(state)
    return state
