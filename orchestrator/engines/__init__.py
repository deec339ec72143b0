"""Engines run stages. Each is imported on first use."""

from orchestrator.engines.base import Engine
from orchestrator.support import check_supported


def open_engine(name: str, threads: int | None = None, memory: int | str | None = None) -> Engine:
    check_supported(name)
    from orchestrator.engines.local import LocalEngine

    return LocalEngine(threads, memory)
