"""A job that follows another. It is copied once what it inherits, and `state.inheritance` reads that back.

- `earlier`: the job that is followed, and the settings that it hands down.
- `inheriting`: the entries that bring its answers and its content into the new ledger.
- `same_tasks`: which of its tasks the new job has too.
"""
