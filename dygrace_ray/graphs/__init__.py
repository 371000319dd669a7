"""The graph container and the snapshot store."""
