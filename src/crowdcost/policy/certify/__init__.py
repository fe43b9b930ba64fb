"""The policy that runs a whole job to its certificate. Its models only make the job cheaper: the proof needs none."""
