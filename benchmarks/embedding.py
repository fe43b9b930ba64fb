"""How many texts a second the local sentence model embeds. CROWDCOST_THREADS=1 keeps it to one core.

    python benchmarks/embedding.py FOLDER...

Each FOLDER is a set with texts, as markets.py describes.
"""

import sys
import time
from pathlib import Path

from markets import read

from crowdcost.connectors.embeddings.local_model import USUAL_MODEL, LocalModel

TEXTS = 2_000

if __name__ == "__main__":
    model = LocalModel(USUAL_MODEL, Path())
    for folder in map(Path, sys.argv[1:]):
        texts, start = read(folder, most_tasks=TEXTS).texts.fill_null(""), time.perf_counter()
        model.vectors(texts.to_list())
        rate = len(texts) / (time.perf_counter() - start)
        print(f"{folder.name}: {rate:,.0f} a second, of {texts.str.len_chars().mean():.0f} characters on average")
