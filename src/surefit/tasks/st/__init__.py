"""Models that listen and then write: the speech transformer and Whisper, for `asr` and `st`."""
