"""What theorems guarantee about crowd labels."""
