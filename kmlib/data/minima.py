"""The least possible SSE of the small bundled tables."""

import pandas as pd

from kmlib.data.catalog import BUNDLED


def proven_minima() -> pd.DataFrame:
    """The minimum for each k (rows) of `iris` and `ruspini`, unscaled, to six digits.

    An exact solver proved them (Aloise, Hansen and Liberti 2012).
    """
    table = pd.read_csv(BUNDLED / "proven_minima.csv")
    return table.pivot(index="k", columns="data", values="sse").rename_axis(columns=None)
