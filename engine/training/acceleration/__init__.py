"""Ways to take the same step sooner: CUDA graphs, the compiler, and threads that share cores."""
