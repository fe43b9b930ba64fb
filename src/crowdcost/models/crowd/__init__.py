"""The fitted and the simulated crowd."""
