"""The parts of `audit`: read the answers, draw a sample, score it, and the results."""
