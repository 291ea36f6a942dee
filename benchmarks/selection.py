"""How often `choose_k` is right on generated tables.

python -m benchmarks.selection
"""

import numpy as np
import pandas as pd

import kmlib
from benchmarks.common import markdown
from benchmarks.selection_sets import CLOSE_GROUPS, GROUPS, MANY_GROUPS, NO_GROUPS
from kmlib._engine.threads import map_tasks

SETS = 12  # of each kind
SEED = 2027
SCALES = ["none", "minmax", "auto"]


def picks(generate, ks):
    """Each set's true k, and the k of `choose_k` and of each criterion."""

    def one(i):
        rng, k = np.random.default_rng([SEED, i]), ks[i]
        X = generate(rng, k) if k > 1 else generate(rng)
        if k == 1:  # Scaling would move planted groups from their stated distance.
            X = kmlib.prepare(pd.DataFrame(X), SCALES[i % 3]).matrix
        choice = kmlib.choose_k(X)
        return {"true": k, "choose_k": choice.k, **choice.favourites}

    return pd.DataFrame(map_tasks(one, range(len(ks))))


def calibration(heading, kinds, ks):
    results = {name: picks(generate, ks) for name, generate in kinds.items()}
    results["**All**"] = pd.concat(results.values())
    lines = []
    for name, found in results.items():
        right = found.eq(found.pop("true"), axis=0).mean()
        lines.append({heading: name, "Sets": len(found), **right.map("{:.0%}".format)})
    return markdown(lines)


def run(folder):
    few = [2 + i % 6 for i in range(SETS)]
    tables = [
        calibration("No groups: share that claim none", NO_GROUPS, [1] * SETS),
        calibration("2 to 7 separate groups: share with the right k", GROUPS, few),
        calibration("Groups that touch: share with the right k", CLOSE_GROUPS, few[:6]),
        calibration("15, 25 and 40 groups: share with the right k", MANY_GROUPS, [15, 25, 40]),
    ]
    return "\n\n".join(tables)


if __name__ == "__main__":
    print(run(None))
