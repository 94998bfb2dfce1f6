"""Watching a stream of batches for a change from a reference sample."""

from kernscope.monitor.monitor import Monitor
from kernscope.monitor.status import Status

__all__ = ["Monitor", "Status"]
