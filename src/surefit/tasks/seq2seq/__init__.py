"""What every encoder-decoder task needs, whether its input is text or speech."""
