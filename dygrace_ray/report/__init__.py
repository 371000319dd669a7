"""Showing a run to people: the HTML page, the picture of one explanation, and edits in words."""
