"""Markets that fill orders without spending money: from real labels, or from simulated ones."""
