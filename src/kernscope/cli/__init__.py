"""The command line."""

from kernscope.cli import changes, monitoring
from kernscope.cli.commands import main

__all__ = ["changes", "main", "monitoring"]
