"""The command line."""

from kernscope.cli.commands import main

__all__ = ["main"]
