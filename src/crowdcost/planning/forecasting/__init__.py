"""Run a policy on simulated crowds, and put an interval on its error."""
