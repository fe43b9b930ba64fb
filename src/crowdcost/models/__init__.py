"""What labels say: the methods that combine them, the posterior over classes, and the fitted crowd."""
