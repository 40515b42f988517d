"""A regular package, so that the `tests` which sleap-io installs does not hide it."""
