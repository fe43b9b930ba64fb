"""From arriving answers to rows of the ledger.

Answers from files, platforms and the user's code go through these, in turn. Those to the run's own calls need not: see
`JobStore.recorder`.

- `coding`: checks a table of answers, and turns its ids and labels into the ledger's codes.
- `roles`: decides which are bought, which are held, which edit an earlier one, and which are repeats.

A file is checked before that, since people may have mixed it up:

- `matching`: ties each row to its task, by the sheet's key or by its id.
- `alignment`: is the text beside each answer that task's?
- `provenance`: do the answers come from this source, and were they ordered?
"""
