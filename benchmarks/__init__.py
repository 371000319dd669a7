import dygrace_ray  # noqa: F401  Before PyG, whose warnings it filters.
