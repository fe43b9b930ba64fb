"""The default method: confusion matrices shrunk towards the pool's, and trusted as far as votes are independent."""
