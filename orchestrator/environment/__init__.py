"""A relocatable Python with hivemix in it, for workers that have neither."""

from orchestrator.environment.pack import pack_environment

__all__ = ["pack_environment"]
