"""A crowd, fitted to a pilot or made from a description, and the labels that it would give.

- `model.py` is the crowd, and `likelihood.py` the chance of its labels. `pool.py` says who does a job.
- `fitting.py` fits it by a Markov chain: `chain.py`, `sampler.py`, `task_moves.py` and `mixing.py`.
- `drawing.py` and `stock.py` simulate a job, and `conditioning.py` further labels for real tasks.
- `ratings.py` and `agreement.py` describe real workers.
"""
