"""A job's tasks, from a file or a frame as people have it: perhaps with no ids, and no header."""
