"""The named data sets."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from kmlib.io.dataset import Dataset, checksum

# A wheel carries the tables inside the package; a checkout keeps them at its top.
_PACKAGED = Path(__file__).with_name("bundled")
CHECKOUT = None if _PACKAGED.is_dir() else Path(__file__).parents[2]
BUNDLED = CHECKOUT / "data" / "bundled" if CHECKOUT else _PACKAGED


@dataclass(frozen=True)
class Entry:
    """A named data set. In a bundled table, `annotations` columns follow the id."""

    rows: int
    features: int
    source: str
    description: str
    citation: str
    scale: str = "minmax"
    components: int | None = 2
    annotations: int = 1
    kind: str = "table"


CATALOG = {
    "tissue": Entry(
        189, 500, "bundled",
        "Gene expression in samples of seven human tissues",
        "Irizarry and Gill, dslabs: Data Science Labs (R package), tissue_gene_expression",
        kind="expression",
    ),
    "nci60": Entry(
        64, 6_830, "bundled",
        "Gene expression in cancer cell lines",
        "Ross et al. 2000, Nature Genetics 24, 227-235",
        kind="expression",
    ),
    "tcga": Entry(
        801, 20_531, "download",
        "Gene expression (RNA-seq) in tumours of five types",
        "Fiorini 2016, UCI Machine Learning Repository, doi:10.24432/C5R88H; "
        "Weinstein et al. 2013, Nature Genetics 45, 1113-1120",
        kind="expression",
    ),
    "bfi": Entry(
        2_800, 25, "bundled",
        "Answers (1-6) to personality items on five traits",
        "Revelle, Wilt and Rosenthal 2010, the SAPA project, in the R package psych",
        annotations=3,
    ),
    "dass": Entry(
        39_775, 42, "download",
        "Answers (1-4) to the Depression Anxiety Stress Scales",
        "Open-Source Psychometrics Project 2019; Lovibond and Lovibond 1995",
    ),
    "cdnow": Entry(
        23_570, 7, "bundled",
        "Activity of an online music shop's customers, a stand-in for Yelp's users",
        "Fader and Hardie 2001, Interfaces 31(3), S94-S107",
        scale="log", components=None,
    ),
    "yelp": Entry(
        1_987_897, 20, "your own copy",
        "Activity of Yelp's users",
        "Yelp Open Dataset",
        scale="log", components=None,
    ),
    "iris": Entry(
        150, 4, "bundled",
        "Sepal and petal sizes (cm) of three species of iris",
        "Fisher 1936, Annals of Eugenics 7, 179-188",
        scale="none", components=None,
    ),
    "ruspini": Entry(
        75, 2, "bundled",
        "Points in the plane, in four groups",
        "Ruspini 1970, Information Sciences 2, 319-350",
        scale="none", components=None, annotations=0,
    ),
}  # fmt: skip


def datasets() -> pd.DataFrame:
    """The data sets that `load` knows by name."""
    table = pd.DataFrame(CATALOG.values(), index=pd.Index(CATALOG, name="name"))
    return table[["rows", "features", "source", "description"]]


def named(
    name: str, features: pd.DataFrame, annotations: pd.DataFrame, source: Path, sha256: str = ""
) -> Dataset:
    """The tables read from `source`, with what the catalog says of them."""
    entry = CATALOG[name]
    return Dataset(
        name,
        pd.DataFrame(
            np.ascontiguousarray(features, float), features.index, features.columns, copy=False
        ),
        annotations,
        description=entry.description,
        citation=entry.citation,
        checksum=sha256 or checksum(source),
        scale=entry.scale,
        components=entry.components,
        sources=(source,),
        kind=entry.kind,
    )


def load_bundled(name: str) -> Dataset:
    """One of the tables that come with kmlib."""
    path = BUNDLED / f"{name}.csv.gz"
    table = pd.read_csv(path, index_col=0, dtype={0: str})
    split = CATALOG[name].annotations
    return named(name, table.iloc[:, split:], table.iloc[:, :split], path)
