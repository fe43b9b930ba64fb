"""What every other package builds on.

- Data: `labels.py`, `questions.py`, `joint.py` and `sources.py`.
- Input: `checks.py` for arguments, `typed_numbers.py` for what people type, `keys.py` for tables of settings,
  and `errors.py`.
- Work: `kernels.py` for compiled code and threads, `streams.py` for chance, and `progress.py`.
- `phrases.py` writes numbers and users' text into sentences.
"""
