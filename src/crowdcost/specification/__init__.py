"""What the user asks for.

- `questionnaire.py`: a job's questions and classes. `guideline.py`: how to answer them.
- `targets.py`: all that must hold of a question's final labels. `target.py` is one such limit, and `classes.py` finds
  the classes that it names. `per_question.py` gives each question its own.
- `loss.py`: which label serves the targets best. `balancing.py`: how to weigh several against each other.
  `pair_table.py`: the same losses, quickly, among hundreds of classes.
"""
