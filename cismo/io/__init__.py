"""File formats and the store: files in, the engine's types out."""
