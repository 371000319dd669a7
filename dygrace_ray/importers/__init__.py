"""Users' files as streams of (snapshot name, graphs) for `graphs.writer.write_store`, and back."""
