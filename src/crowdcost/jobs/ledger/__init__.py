"""The job's record: an append-only list of events. `docs/reference/job-folder.md` gives the stored format.

- `events`: a type for everything that can happen to a job.
- `records`: events to and from stored entries, and the columns of their tables.
- `database`: the SQLite file, and the lock that keeps a second run out.
- `vector_cache`: the tasks' vectors, in a file of their own that can be made again.
- `format_1`: reads the entries of the first format as today's.
"""
