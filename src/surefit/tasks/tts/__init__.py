"""Text to speech with Glow-TTS."""
