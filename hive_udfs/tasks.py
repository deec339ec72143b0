"""A worker's task as one word, which is safe in a query and in a command."""

import base64
import json
import zlib
from typing import Any


def packed(task: dict[str, Any]) -> str:
    return base64.b64encode(zlib.compress(json.dumps(task).encode())).decode()


def unpacked(word: str | bytes) -> dict[str, Any]:
    return json.loads(zlib.decompress(base64.b64decode(word)))
