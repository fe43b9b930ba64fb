"""Methods that combine labels, and their kernels."""
