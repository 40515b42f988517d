"""What one request may ask for. docs/serve.md lists these."""

UPLOAD_BYTES = 100_000_000
FORM_BYTES = 1_000_000
"""Of a request without a file."""
DOCUMENT_BYTES = 1_000_000
CHARACTERS, SPOKEN_CHARACTERS = 20_000, 4096
TEXTS = 256
SECONDS = 1800
PIXELS = 40_000_000
FRAMES = 1000
REQUESTS = 64
"""Being read, waiting or being answered."""
IDLE_SECONDS = 30
"""Between two parts of an upload."""
