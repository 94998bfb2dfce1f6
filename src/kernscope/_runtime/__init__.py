"""Compilation, threads, memory, progress and array backends."""
