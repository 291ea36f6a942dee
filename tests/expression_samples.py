"""Made-up expression data with three groups of samples."""

import numpy as np
import pandas as pd


def counts(n=24, genes=600, seed=0, level=4.0):
    """Genes by samples, with library sizes that differ far more than the groups do."""
    design, rng = np.random.default_rng(0), np.random.default_rng(seed)
    changes = design.normal(0, 1.2, (genes, 3)) * (design.random((genes, 1)) < 0.15)
    means = design.lognormal(level, 2, (genes, 1)) * np.exp(changes[:, groups(n)])
    means *= rng.lognormal(0, 0.7, n)
    values = rng.negative_binomial(10, 10 / (10 + means))
    ids = pd.Index([f"ENSG{i:011d}" for i in range(genes)], dtype=object)
    return pd.DataFrame(values, ids, pd.Index([f"S{j:02d}" for j in range(n)], dtype=object))


def groups(n=24):
    return np.arange(n) % 3


def symbols(genes=600):
    return [f"SYM{i}" for i in range(genes)]
