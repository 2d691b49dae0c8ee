"""Runs a pipeline: compiling it, the position and its state, ranks, loops and prefetching."""
