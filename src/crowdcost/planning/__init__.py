"""Forecasts, strategies and the decisions that rest on them."""
