"""What a command ends with. After a signal it is 128 and the signal's number, as in a shell."""

DONE, FAILED, REFUSED = 0, 1, 2
HUNG_UP, INTERRUPTED, TERMINATED = 129, 130, 143
