"""Many runs: a grid, and the kernels and workers that execute it."""
