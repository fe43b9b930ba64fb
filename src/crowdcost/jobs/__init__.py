"""A job: it buys labels in rounds, writes all that happens to a ledger, and works everything else out from that.

One round:

1. `JobStore.advance` finds nothing open, so it asks the job's `claims` for the next order, on the state from
   `state.replay`. The certificate's claim runs the policy in `policy/certify/`. The order is written to the ledger,
   with any coins for spot checks, before a source can see it.
2. The order goes out. `LoadedJob.ask` returns it to the user's code, or `running.run` sends it through the connectors,
   once the user has agreed to its price.
3. Answers come back through `JobStore.tell`, where `intake` decides which are new and to be paid, and are written too.
   Those that the run's own calls bring are known to be new, so `JobStore.recorder` writes them at once.
4. With nothing left open, the next round begins. When the policy orders no more, `results.final_labels` delivers.

Each of these imports only from those below it:

- `running`, `revising`: buy through connectors; take something back.
- `loaded_job`: a store together with the user's files. The public `Job` wraps it.
- `following`: what a job inherits from an earlier one.
- `folder`: `job.toml`, and a new job's folder.
- `results`: the status, the certificate and the tables.
- `embedding`: computes or buys the vectors that the learner lacks.
- `inbox`: takes a source's deliveries in.
- `store`: the only writer of the ledger. `labels_file` keeps `labels.csv` in step with it.
- `claims`: what the job sets out to show, and so what it orders.
- `quotes`: cuts an order to the budget, and says what is left in money and in answers.
- `intake`: checks arriving answers, and sorts them out.
- `state`: what the events add up to.
- `settings`: the tasks, the classes and the settings, checked.
- `ledger`: the events and their file, and the cache of vectors beside it.
- `keys`: the settings as the user states them. A new one starts here.
- `learn_key`: the forms that the setting `learn` can take.
"""
