"""Readers of events: the console, the log, TensorBoard and the HTML page."""
