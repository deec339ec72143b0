"""What this machine, or the container on it, has to offer."""

import os
import re
from pathlib import Path

from hivemix_core.errors import HivemixError

_CGROUP_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def memory() -> int:
    limits = [Path(path).read_text().strip() for path in _CGROUP_LIMITS if os.access(path, os.R_OK)]
    physical = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return min([physical, *(int(limit) for limit in limits if limit.isdigit())])


def parse_size(size: int | str, option: str = "--memory") -> int:
    found = re.fullmatch(r"(\d+(?:\.\d+)?) *(?:([kmgt])i?)?b?", str(size).strip().lower())
    total = float(found[1]) * 1024 ** " kmgt".index(found[2] or " ") if found else 0
    if total < 1 << 20:
        raise HivemixError(f"{option} is a size of at least 1MB, such as 4GB, not {size!r}.")
    return int(total)
