"""How results are shown. `text/` words each as a `View` (`view.py`), which `terminal.py` and `markup.py` render.

`pages/` makes web pages, and `charts/` the charts for those and for matplotlib.
"""
