"""The embedded engine: a stage is a call on a thread, which gets its arrays by reference."""

from orchestrator.engines.local.engine import LocalEngine

__all__ = ["LocalEngine"]
