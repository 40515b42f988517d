"""Readers of events: the console, the log and TensorBoard."""
