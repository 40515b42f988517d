"""Text to text: denoising pre-training, translation and summaries."""
