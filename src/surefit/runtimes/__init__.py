"""Exported models behind the calls that their PyTorch originals answer. Each file needs an extra."""
