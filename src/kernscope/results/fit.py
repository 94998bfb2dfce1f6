"""The result of testing a sample against a model."""

from dataclasses import dataclass
from typing import ClassVar

from kernscope.results.display import Display
from kernscope.results.findings.finding import Finding
from kernscope.results.findings.misfit import Misfit
from kernscope.results.result import Result


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class FitResult(Result):
    test: ClassVar[str] = "goodness_of_fit"
    estimate_name: ClassVar[str] = "KSD^2"
    verdicts: ClassVar = (
        "No departure of {names} from the model found",
        "{names} does not fit the model",
    )
    unproven: ClassVar = "That does not show that the model is right: a small misfit can go unseen."

    def _findings(self, display: Display) -> list[Finding]:
        return [Misfit(self.views, self.alpha, self.reject)] if len(self.views) > 1 else []
