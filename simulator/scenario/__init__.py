"""From a scenario file and its overrides to a grid of fully resolved runs."""
