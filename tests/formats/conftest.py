import json

import pytest


@pytest.fixture
def save(tmp_path):
    """Write text, bytes or JSON records to a file, and return its path."""

    def write(content, name=None):
        if isinstance(content, list):
            name = name or "labels.json"
            content = "\n".join(map(json.dumps, content)) if name.endswith(".jsonl") else json.dumps(content, indent=1)
        path = tmp_path / (name or "labels.csv")
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write
