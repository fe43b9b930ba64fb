"""The error of finished labels, from a random sample that experts answer."""
