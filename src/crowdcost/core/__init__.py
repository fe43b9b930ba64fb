"""What every other package builds on: labels, sources, errors, argument checks, kernels and random streams."""
