"""The classifiers being explained: built in, or the user's own."""
