"""Policies, markets, and the one loop that runs any policy on any market."""
