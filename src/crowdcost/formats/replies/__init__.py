"""From a model's reply to the class that it gives, if it has one plain reading. Start at `reading.py`."""
