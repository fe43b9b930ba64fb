"""What labels say.

- `aggregation/`: the methods that combine a task's labels.
- `posterior/`: each class's chance, once known answers have shown how far to trust a method and the other signals.
- `learner/`: what a task's content says of its class. The posterior takes it as one more signal.
- `crowd/`: a model of workers and tasks, from which a plan draws simulated jobs.
- `blocks.py`: goes through a large job a part at a time.
"""
