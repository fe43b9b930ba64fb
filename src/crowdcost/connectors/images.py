"""A task's picture, as an address that a server can use."""

import base64
import re
from pathlib import Path

from crowdcost.core.errors import InputError
from crowdcost.formats.faults import shown

_IMAGES = {"png": rb"\x89PNG", "jpeg": rb"\xff\xd8\xff", "gif": rb"GIF8", "webp": rb"RIFF....WEBP"}
_LARGEST = 20_000_000  # Bytes.


def image_url(name: str, folder: Path) -> str:
    """Only a picture is ever sent, whatever file a task names."""
    if name.lower().startswith(("http://", "https://", "data:image/")):
        return name
    try:
        if not (path := folder / name).is_file():
            raise InputError(f"there is no image {shown(name)} in the job's folder")
        with path.open("rb") as file:
            content = file.read(_LARGEST + 1)
    except OSError as error:
        raise InputError(f"the image {shown(name)} cannot be read: {error.strerror}") from None
    kind = next((kind for kind, start in _IMAGES.items() if re.match(start, content, re.DOTALL)), None)
    if kind is None or len(content) > _LARGEST:
        raise InputError(f"{shown(name)} is not a PNG, JPEG, GIF or WebP image of up to 20 MB")
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
