"""CTC models from transformers: wav2vec2 and its relatives."""
