"""Figures of results. Only this package imports matplotlib."""

from kernscope._runtime.extras import require

require("matplotlib", "plot")

from kernscope.results.plots.layout import figure, pictures  # noqa: E402

__all__ = ["figure", "pictures"]
