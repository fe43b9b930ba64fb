"""What the ledger's events add up to. Nothing here writes, and none of it is stored.

- `ledger_state`: `LedgerState`, with the money, the rounds and the certificate's standing.
- `builder`: what each event does to that state.
- `open_orders`: what has been ordered, and is still to come.
- `answer_log`: every answer, and which of them count. It alone says what the reference is.
- `content`: digests of what was shown of each task.
- `kept_content`: what the tasks say, for the learner.
- `task_vectors`: which vector in the cache is each task's.
- `inheritance`: what the job has from the one that it follows.
- `settings_changes`: which settings may still change, given that state.
- `replay`: from that state to the one that the policy sees.
"""
