"""The null that the stream is within a tolerance of the reference."""

from dataclasses import dataclass, field
from typing import Self

from kernscope.monitor.gauges import Gauges
from kernscope.monitor.joint import Trials
from kernscope.monitor.ruler import Ruler


@dataclass
class Tolerance:
    """The gauges' and the trials' shares of the level add up to 1."""

    size: float
    gauges: Gauges
    trials: Trials = field(default_factory=Trials)

    @classmethod
    def start(cls, size: float, ruler: Ruler) -> Self:
        return cls(size, Gauges.start(ruler))

    @property
    def evidence(self) -> float:
        return max(float(self.gauges.peak.max()), self.trials.clearest.evidence)
