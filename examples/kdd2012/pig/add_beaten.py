"""The running total that the AUC needs, and that Pig lacks.

Lines begin with a part and its impressions without a click, and come in rising order of prediction.
A click beats those that score lower, and half of those that tie.
"""

import sys
from collections import defaultdict

below: dict[str, float] = defaultdict(float)
for line in sys.stdin:
    part, ignored = line.split("\t")[:2]
    sys.stdout.write(f"{below[part] + float(ignored) / 2}\t{line}")
    below[part] += float(ignored)
