"""Terminal text, charts and HTML."""
