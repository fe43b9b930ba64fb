"""Reading and writing files and frames.

`reading.py` takes labels through three steps:

1. `tables/` opens a file or a frame as a `RawTable`: rows under named columns.
2. `platforms/` reads a known export, and `layouts/` any other table, as `LabelRows`: a row per label.
3. `cleaning/` applies the rules for ids, classes and repeats, and makes the `Labels`. It calls `replies/` to find the
   class in a model's reply.

Tasks, classes, prices, costs and features take the first step too, and then have a reader each. `output/` writes.
"""
