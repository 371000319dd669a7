"""The `dygrace` command. Modules here import the rest lazily, so that `--help` answers at once."""
