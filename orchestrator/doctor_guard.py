"""Run by `python -c` ahead of `-m MODULE`, on a worker that may lack hivemix."""

import base64
import json
import runpy
import sys
import zlib

if __name__ == "__main__":
    try:
        __import__("hivemix_core.stages.checkup")
    except Exception as error:
        found = getattr(sys.modules.get("hivemix_core"), "__version__", "")
        fault = f"has hivemix {found}, which cannot run the job" if found else "has no hivemix"
        said = (
            f"a worker {fault}: {error}, says Python {sys.version.split()[0]} at {sys.executable}."
        )
        # An error record, as hivemix_core.wire would write it.
        body = json.dumps({"arguments": {"value": [said], "bytes": [0, 0]}}).encode()
        body += len(body).to_bytes(8, "little")
        size, block = len(body).to_bytes(8, "little"), (len(body) * 8 + 1).to_bytes(3, "little")
        body = size + b"\x28\xb5\x2f\xfd\xe0" + size + block + body  # zstd's frame, uncompressed
        cell = base64.b64encode(body + zlib.crc32(body).to_bytes(4, "little")).decode()
        if sys.stdin.buffer.read():
            print("0", "error", "0.0", cell, sep="\t")
    else:
        del sys.argv[:2]
        runpy.run_module(sys.argv[0], run_name="__main__")
