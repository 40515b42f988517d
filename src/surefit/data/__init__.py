"""Tables and corpus layouts in, a batch plan out."""
