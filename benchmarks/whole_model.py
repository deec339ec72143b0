"""The study's first design: one reducer mixes every weight, and returns the model as one value.

python whole_model.py WEIGHTS
"""

import json
import sys
from pathlib import Path

if __name__ == "__main__":
    totals: dict[str, tuple[float, int]] = {}
    with Path(sys.argv[1]).open() as lines:
        for feature, weight in map(str.split, lines):
            total, count = totals.get(feature, (0.0, 0))
            totals[feature] = total + float(weight), count + 1
    model = json.dumps({feature: total / count for feature, (total, count) in totals.items()})
    print(len(model))
