"""What a task's content says of its class, learnt from the answers for other tasks.

`features.py` turns the content into numbers, with `tokens.py` for texts and categories, and `vectors.py` for
embeddings. `svm.py` fits a linear model to those. `guessing.py` keeps each task's own answer out of its score, and
turns the scores into chances.
"""
