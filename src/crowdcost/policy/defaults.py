"""What a job assumes where nothing is said. A command's help shows these, so this module imports nothing."""

USUAL_ROUNDS, USUAL_RISK = 12, 0.05
FIRST_ROUNDS = 6  # What `init` writes: by hand, each round takes someone's time.
