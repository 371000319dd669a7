"""The search for the few edits that change a graph's class. It touches neither files nor Ray."""
