"""What to do about the failures that clusters report."""

import re

from hivemix_core.errors import HivemixError
from hivemix_core.worker import step_failed

NO_PYTHON = (
    "Name the workers' Python with --conf hivemix.python=PATH, or ship one: `hivemix pack-env "
    "--out env.tar.gz`, then --conf hivemix.environment=env.tar.gz."
)
ASK_THE_DOCTOR = "`hivemix doctor`, with the same --engine and --conf, can tell why."
_REMEDIES = {
    r"(?i)transform clause is disallowed|TRANSFORM.{0,40}(not allowed|denied)"
    r"|Cannot modify \S+ at runtime|not have following privileges for operation ADD": (
        "This server forbids TRANSFORM or its settings, as secured ones do. The spark engine can "
        "read the same tables: use --engine spark."
    ),
    r"beyond (the )?'?(physical|PHYSICAL|virtual)|MemoryError|(code|status) 137": (
        "A task ran out of memory. Python needs room in the container beside the JVM's heap: use "
        "larger containers, or a smaller --conf hivemix.taskMemory."
    ),
    r"Cannot run program|(code|status|status:) 12[67]\b|No module named": NO_PYTHON,
    r"unknown queue|[Qq]ueue \S+ (does not exist|is not)": "Name a queue that the cluster has.",
    r"ConnectException|Connection refused": "Is the cluster running, and can it be reached?",
    r"Error 2000[13]|[Ss]ubprocess (failed|exited)|failed with exit status|Broken pipe": (
        ASK_THE_DOCTOR
    ),
}


def failure(step: str, reason: str, log: str) -> HivemixError:
    remedies = [remedy for sign, remedy in _REMEDIES.items() if re.search(sign, log)]
    return step_failed(step, " ".join([reason.strip()[:600].rstrip(".") + ".", *remedies[:1]]))


def deepest_cause(log: str) -> str | None:
    """A worker's own words, or else the last cause in a Java trace."""
    said = re.findall(r"hivemix: error: (.*)", log)
    said = said or re.findall(r"^Caused by: (?:[\w.$]+: )+(.*)", log, re.MULTILINE)
    return said[-1] if said else None
