"""Turn texts into vectors, for the learner.

- `local_model`: a small sentence model that runs on this machine, from the extra `embeddings`.
- `keys`: the settings of an OpenAI-compatible endpoint, with its address and its price.
- `endpoint`: the calls to one, within a limit of money.
"""
