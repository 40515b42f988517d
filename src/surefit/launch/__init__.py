"""Starting, watching and stopping the worker processes of a run."""
