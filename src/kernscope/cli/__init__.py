"""The command line. It uses the public interface only."""

from kernscope.cli.commands import main

__all__ = ["main"]
