"""The files that set a job up.

- `job_file`: reads `job.toml`, and the files that it names. `editing` changes it.
- `at_hand`: reads labels from before the job, and `existing` those that it is to clean.
- `draft`: a job that is about to be made. `new_job` makes its folder, and `template` its commented `job.toml`.
- `priced_sources`: its sources, where its pilot has a price for each.
- `inherited_sources`: its sources, where it follows another job.
"""
