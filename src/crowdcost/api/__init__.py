"""The public functions and their results. Each checks its arguments, calls the layers below, and builds a result."""
