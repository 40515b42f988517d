"""Finding out what is wrong: with this machine, or with a job from its log."""
