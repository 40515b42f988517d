"""Audio and text as signals, with no knowledge of corpora or models."""
