"""What a job assumes where nothing is said. A command's help shows these, so this module imports nothing."""

USUAL_ROUNDS, USUAL_RISK = 12, 0.05
USUAL_TARGET = "5%"  # Only on the page, where the quote comes before it is too late to change.
USUAL_CURRENCY = "$"
USUAL_LEARN = "words"
USUAL_POLL = 30.0  # Seconds between the looks of a run that waits.
FIRST_ROUNDS = 6  # What `init` writes: by hand, each round takes someone's time.
MOST_ROUNDS = 100  # What `label` writes: on the page, nobody waits for a batch.
FEW_TASKS = 200  # Of so few, the experts would see most anyway: to teach the learner, and to check it.
# A job with groups and no margin narrows their rates to this one, if that adds at most such a part to its cost.
USUAL_MARGIN, MOST_TOP_UP = 0.05, 0.25
