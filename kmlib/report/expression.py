"""The parts of the report on gene expression. None names a sample."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from kmlib import plots
from kmlib._common.wording import count, shareable
from kmlib.analysis.disclosure import is_measurement, pool_rare, shareable_columns
from kmlib.analysis.expression_quality import is_technical
from kmlib.io.expression.dataset import values_of
from kmlib.io.names import find
from kmlib.report.markdown import listing, number, text
from kmlib.report.show import figure, say, table

if TYPE_CHECKING:
    from kmlib.analysis.pipeline import Analysis
    from kmlib.data import Dataset
    from kmlib.selection.choice import Choice

SMALL_STUDY, FEW_CONDITIONS = 30, 4  # Such a study has conditions of two or three replicates.
RECOVERED = 0.9
MOST_VALUES = 50_000_000  # In the dense table of the baseline.
_PERSON = re.compile("(?i)donor|individual|patient|subject|participant|person|owner|name$")
_MEASURES = {
    "library_size": "library size",
    "genes_detected": "the number of genes detected",
    "mitochondrial_share": "the mitochondrial share",
    "mean_level": "the mean level of expression",
}


def groupings(data: Dataset, *named: str | Iterable[str] | None) -> pd.DataFrame:
    """The annotations that are `named`, and the categories that describe groups of samples."""
    about = data.annotations
    wanted = [
        name for each in named if each for name in ([each] if isinstance(each, str) else each)
    ]
    columns = {name: about[name] for name in (find(n, list(about), "known") for n in wanted)}
    categories = [name for name in shareable_columns(about) if not is_measurement(about[name])]
    found = {name: pool_rare(about[name]) for name in categories}
    if len(about) <= SMALL_STUDY:  # A level of two samples is then enough.
        tripled = pd.concat([about] * 3)
        for name in shareable_columns(tripled, np.arange(len(tripled))):
            sizes = about[name].value_counts()
            is_design = len(sizes) <= FEW_CONDITIONS and sizes.min() > 1
            if is_design and not _PERSON.search(name.replace("source_name", "")):
                found[name] = about[name]
    for name, column in found.items():
        if not is_measurement(column) and column.nunique() > 1:
            columns.setdefault(name, column)
    return pd.DataFrame(columns, about.index)


def closest(analysis: Analysis, groups: pd.DataFrame) -> pd.Series | None:
    """The grouping that agrees best with the clusters; of equals, one that is no batch."""
    scores = {
        name: (round(analysis.agreement(groups[name]), 2), not is_technical(str(name)))
        for name in groups
    }
    return groups[max(scores, key=scores.__getitem__)] if scores else None


def raw_values(analysis: Analysis) -> np.ndarray:
    """The clustered samples' values as they were read, with blanks at their gene's mean.

    Of a very large matrix, only the genes that were clustered.
    """
    X, genes = values_of(analysis.dataset)
    if np.prod(X.shape) > MOST_VALUES and analysis.step:
        X = X[:, genes.get_indexer(analysis.step.inputs)]
    if not isinstance(X, np.ndarray):
        return np.asarray(X[analysis.clustered].astype(np.float32).toarray())
    X = X[analysis.clustered]
    blank = np.isnan(X)
    return np.where(blank, np.nansum(X, axis=0) / (~blank).sum(axis=0).clip(1), X)


def reading(data: Dataset, notes: Iterable[str]) -> None:
    """Each choice that was made in reading and preparing."""
    say("\n".join(f"- {text(shareable(note))}" for note in [*data.notes, *notes]))


def quality(analysis: Analysis, samples: pd.DataFrame) -> None:
    """The samples' depth and fit."""
    depth = samples.iloc[:, 0]
    low, middle, high = depth.quantile([0.25, 0.5, 0.75])
    measure = _MEASURES[str(depth.name)].removeprefix("the ")
    say(f"""
        The median {measure} is {number(middle)}, with quartiles
        {number(low)} and {number(high)}. The median sample correlates at
        {samples.correlation.median():.2f} with the rest of its cluster ([figure](#quality)).
        {_poor_samples(analysis, samples)}
    """)
    caption = """Each sample's fit against its depth, coloured by cluster. Outliers, if any, are
        ringed: they are at least twice as far from a correlation of 1 as the median sample."""
    with figure("quality", caption, size=(4.4, 2.7)) as ax:
        plots.quality(analysis, ax=ax)


def effects(found: pd.DataFrame) -> None:
    """Whether the clusters follow depth or a batch."""
    if found.empty:
        return say(_confounding(found))
    say(f"{_confounding(found)} [Table](#effects) has the figures.")
    frame = found.drop(columns="p").set_axis(["Share between clusters", "Followed"], axis=1)
    frame.index = pd.Index([_MEASURES.get(name, name).removeprefix("the ") for name in found.index])
    caption = """The clusters against technical variables: the share of each one's variation that
        lies between them (η², or the square of Cramér's V). Depths are on a log scale. A variable
        is not followed if chance could give its share, or if the clusters differ in it by less
        than a tenth."""
    return table(frame.rename_axis("Variable"), "effects", caption, ".0%")


def picture(analysis: Analysis, types: pd.Series | None) -> None:
    """The plane of two components by cluster, and by type."""
    caption = "The samples on the first two components, by cluster"
    caption += "." if types is None else f" (a) and by {text(types.name)} (b)."
    say("[Figure](#plane) shows two components. Clusters that overlap there may differ on others.")
    with figure("plane", caption, panels=1 + (types is not None), size=(5, 2.8)) as axes:
        plots.clusters(analysis, ax=np.ravel(axes)[0])
        if types is not None:
            plots.components(analysis, types, ax=axes[1])


def against(analysis: Analysis, groups: pd.DataFrame, types: pd.Series | None) -> None:
    """The clusters against the known types, and their agreement with each other grouping."""
    if types is None:
        return say("No annotation divides the samples into groups to compare the clusters with.")
    others = [name for name in groups if name != types.name]
    scores = [f"{name} ({analysis.agreement(groups[name]):z.2f})" for name in others]
    rest = f"The ARI with the other annotations is: {listing(scores)}." * bool(others)
    say(f"""
        [Table](#types) counts the samples by {text(types.name)}. The adjusted Rand index (ARI) is
        {analysis.agreement(types):z.2f}, where 1 is the same division and 0 is chance. A type is
        *recovered* if one cluster holds at least {RECOVERED:.0%} of it, and it makes up as much of
        that cluster. These clusters recover {listing(_recovered(analysis, types), 15)}. {rest}
    """)
    caption = f"The samples in each cluster (columns), by {text(types.name)}."
    return table(analysis.against(types), "types", caption)


def comparison(
    analysis: Analysis, fits: dict[str, np.ndarray], types: pd.Series | None
) -> pd.DataFrame:
    """Other fits of the same samples, against these clusters and against the types."""
    from sklearn.metrics import adjusted_rand_score

    references = {"ARI with the clusters": analysis.clustering.labels}
    if types is not None:
        references[f"ARI with {types.name}"] = types[analysis.clustered].factorize()[0]
    scores = {
        heading: [adjusted_rand_score(codes[codes >= 0], fit[codes >= 0]) for fit in fits.values()]
        for heading, codes in references.items()
    }
    frame = pd.DataFrame(scores, pd.Index(fits, name="Analysis"))
    say("""
        [Table](#comparison) sets that baseline beside the study's scaling on several numbers of
        components. It shows how much those choices matter, and took no part in making them.
    """)
    caption = f"The baseline, and other numbers of components, at $k = {analysis.k}$."
    table(frame, "comparison", caption, ".2f")
    return frame


def markers(analysis: Analysis, found: pd.DataFrame, bars: Iterable[pd.Series]) -> None:
    """Each cluster's strongest markers as a table, and as a heatmap of the samples."""
    higher = found[found["difference"] > 0].groupby("cluster").head(5)
    if higher.empty:
        return say("No gene marks a cluster.")
    say("""
        [Table](#markers) lists the strongest that are higher, and [figure](#heatmap) shows them
        sample by sample.
    """)
    changes = (higher["mean"] - higher["others"]).map(" ({:+.1f})".format)
    columns = {
        "Samples": pd.Series(np.bincount(analysis.clustering.labels)),
        "Markers": (higher.feature + changes).groupby(higher.cluster).agg(", ".join),
    }
    unit = "its difference of means"
    if analysis.step:
        is_own = analysis.step.values == "logged"
        unit = "its log fold change, in the data's own base" if is_own else "its log2 fold change"
    caption = f"Each cluster's strongest markers. After each gene is {unit}."
    table(pd.DataFrame(columns).rename_axis("Cluster"), "markers", caption)
    caption = "The marker genes in each sample. The bars above show the cluster and annotations."
    with figure("heatmap", caption, size=(6.5, 5.6)) as ax:
        plots.heatmap(analysis, list(bars)[:3], ax=ax)
    return None


def cohort(analysis: Analysis, assigned: pd.DataFrame) -> None:
    """How a second cohort's samples fall into the clusters."""
    by_cluster = assigned.groupby("cluster")
    columns = {
        "Share of this study": pd.Series(analysis.shares),
        "Share of the cohort": by_cluster.size() / assigned["cluster"].count(),
        "Median confidence": by_cluster["confidence"].median(),
    }
    say("## The second cohort")
    say(f"""
        Of its {count(len(assigned), "sample")}, {assigned["cluster"].count():,} got a cluster
        ([table](#cohort)), and {assigned["odd"].sum():,} of those fit none well. A type that this
        study lacks is still given the nearest cluster, and no batch effect was removed.
    """)
    formats = dict(zip(columns, [".0%", ".0%", ".2f"], strict=True))
    table(pd.DataFrame(columns).rename_axis("Cluster"), "cohort", "The second cohort.", formats)


def findings(
    analysis: Analysis,
    choice: Choice,
    samples: pd.DataFrame,
    technical: pd.DataFrame,
    compared: pd.DataFrame,
    types: pd.Series | None,
    why_k: str,
    picked: bool,
) -> None:
    """The study in a few lines. The types may have been `picked` for their agreement."""
    k, sizes = analysis.k, np.bincount(analysis.clustering.labels)
    basis = (
        count(analysis.n_components, "principal component") if analysis.n_components else "genes"
    )
    held = listing(f"{n:,}" for n in sizes) if k < 10 else f"{sizes.min():,} to {sizes.max():,}"
    lines = [
        f"*{text(analysis.dataset.name)}* has {count(len(analysis.matrix), 'sample')}. Without any "
        f"labels, the verdict on its {basis} is: **{choice.verdict}**. The study uses "
        f"$k = {k}$, {why_k}; the clusters hold {held} samples."
    ]
    if k not in (choice.k, *choice.alternatives):
        lines[0] += " The data alone do not point to that number."
    lines.append(_confounding(technical))
    baseline = compared.iloc[0]
    if types is None:
        lines.append(
            f"The baseline, min-max scaling and two components, agrees with these clusters at an "
            f"adjusted Rand index (ARI) of {baseline.iloc[0]:z.2f}."
        )
    else:
        which = ", the closest of the annotations," * picked
        lines.append(
            f"The clusters agree with {text(types.name)}{which} at an adjusted Rand index (ARI) of "
            f"**{analysis.agreement(types):z.2f}**, and recover "
            f"{len(_recovered(analysis, types)) or 'none'} of its {types.nunique()} types. The "
            f"baseline, min-max scaling and two components, reaches {baseline.iloc[1]:z.2f}."
        )
    top = analysis.markers(1, only_higher=True)
    if len(top := top[sizes[top.cluster] > 1]):
        named = (f"{row.feature} (cluster {row.cluster})" for row in top.itertuples())
        lines.append(f"The strongest marker of each cluster is: {listing(named)}.")
    lines.append(_poor_samples(analysis, samples))
    say("\n".join(f"- {line}" for line in lines))


def _recovered(analysis: Analysis, types: pd.Series) -> pd.Index:
    overlap = pd.crosstab(types[analysis.clustered].array, analysis.clustering.labels)
    shared = np.minimum(overlap / overlap.sum(), overlap.div(overlap.sum(axis=1), axis=0))
    return overlap.index[shared.max(axis=1) >= RECOVERED]


def _poor_samples(analysis: Analysis, samples: pd.DataFrame) -> str:
    odd, shallow = samples["outlier"].sum(), np.sum(samples.get("shallow", 0))
    words = [
        f"Outliers: {odd:,} of {len(samples):,} samples." if odd else "No sample is an outlier."
    ]
    if shallow:
        words.append(f"Under a fifth of the median library size: {count(shallow, 'sample')}.")
    if odd or shallow:
        words.append("None was removed.")
    if lost := int((~analysis.clustered).sum()):
        words.append(f"With too few values for a cluster: {count(lost, 'sample')}.")
    return " ".join(words)


def _confounding(found: pd.DataFrame) -> str:
    def named(grade: str) -> str:
        shares = found.share[found.follows == grade].items()
        return listing(
            f"{_MEASURES.get(name, name)} ({share:.0%} of its variation)" for name, share in shares
        )

    words = []
    if (found.follows == "yes").any():
        words.append(
            f"**Warning: the clusters follow {named('yes')}.** They may be a technical effect "
            "(a batch, or depth) and not biology; these data cannot tell the two apart."
        )
    if (found.follows == "partly").any():
        words.append(f"The clusters partly follow {named('partly')}, which may be technical.")
    if len(clear := found.index[found.follows == "no"]):
        names = listing(_MEASURES.get(name, name) for name in clear)
        words.append(
            f"The clusters are not seen to follow {' or '.join(names.rsplit(' and ', 1))}."
        )
    if found.index.isin(_MEASURES).all():
        words.append("No batch column with several values was found, so batches were not checked.")
    return " ".join(words)
