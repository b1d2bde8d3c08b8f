"""Where work runs, and the task graphs."""
