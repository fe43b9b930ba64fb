"""The files that set a job up.

- `job_file`: reads `job.toml`, and the files that it names.
- `new_job`: makes a new job's folder.
- `template`: the commented `job.toml` of a new job.
"""
