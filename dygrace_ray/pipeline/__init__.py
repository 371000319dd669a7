"""The stages of a run, written against an `Engine` so that they work the same in-process and on Ray."""
