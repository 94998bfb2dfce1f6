"""Whether rows form a series, and how long it remembers."""

from kernscope.resampling.serial.series import Series, find_series, is_trend

__all__ = ["Series", "find_series", "is_trend"]
