"""`make fuzz` runs every property test of a parser with this profile, and with bounds checks."""

import os

from hypothesis import HealthCheck, settings

settings.register_profile(
    "long",
    settings.get_profile("quick"),
    derandomize=False,
    print_blob=True,
    max_examples=int(os.environ.get("EXAMPLES", 3000)),
    suppress_health_check=list(HealthCheck),
)
