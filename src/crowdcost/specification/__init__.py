"""What the user asks for: the questions, the guideline, and the targets that the final labels must meet."""
