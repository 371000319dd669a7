"""Ray: starting or joining it, and running the pipeline's tasks and actors there. Only this folder imports it."""
