"""Settings, problems, the run folder and events. Nothing here imports torch."""
