"""From a table to motion: the state of a run, and the kernels that start, step and change it."""
