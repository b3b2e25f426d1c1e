"""What runs an engine: a thread, a background process, the foreground, or torchrun."""
