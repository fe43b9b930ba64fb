"""Each result in sentences and tables: a module for each command, and `targets.py` for what they share."""
