"""What a job can say of itself, in figures and tables.

- `progress`: its status. That takes in `proof`, with the certificate's figures; `notices`, with what the user must do;
  `learner`, with what the tasks' content has added; `effort`, with the experts' answers to come; and `agreement`,
  which compares each source with the experts.
- `final_labels`: each task's label as it stands, and their delivery. `changes` compares them with labels to clean.
- `answer_tables`: the answers that were bought, with the user's own ids and classes.
- `verifying`: checks a certificate against a table of labels, with no ledger.
"""
