"""The built-in tasks, and the parts they share."""
