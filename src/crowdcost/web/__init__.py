"""The labelling page. The browser is sent finished screens, and its script only handles keys and posts forms.

Two things work on the job, each with a store of its own, and they meet only in the ledger:

- `runner`: carries the job on as `crowdcost run` would, in the main thread. `warm_up` prepares its first fit.
- `desk`: hands the open tasks out to tabs, and writes their answers.

Around those:

- `server`: listens, and runs both. `access` has the secret links, and `app` the routes.
- `actions`: what each form does.
- `screens`: which screen a tab gets, and what goes into it. `layout` prepares a task and its choices, and `review`
  the pilot's disagreements.
"""
