"""Figures of results. Only this package imports matplotlib."""

from kernscope._runtime.extras import require

require("matplotlib", "plot")
