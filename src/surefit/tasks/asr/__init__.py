"""Speech recognition with CTC. Whisper and the speech transformer, which also translate, are in `st`."""
