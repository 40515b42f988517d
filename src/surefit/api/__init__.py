"""Each verb as a function, shared by the command line and the Python API."""
