"""What the tasks that hear or make speech share."""
