"""Faster ways to the same numbers on a CPU, for the engine and the tasks alike."""
