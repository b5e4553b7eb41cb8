"""Where arithmetic runs: NumPy on threads, or JAX on a device."""
