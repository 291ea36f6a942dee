"""What the search for groups found, in words that say no more than the evidence does."""

from kmlib._common.wording import count
from kmlib.selection.search import FEW_ROWS, Finding

_CRITERIA = {
    "elbow": "the elbow",
    "silhouette": "the silhouette",
    "calinski_harabasz": "Calinski-Harabasz",
    "davies_bouldin": "Davies-Bouldin",
    "gap": "the gap statistic",
}


def verdict(found: Finding) -> str:
    """A phrase for inside a sentence."""
    if found.k > 1:
        return f"{found.k} {found.evidence} groups"
    return (
        "too few rows to tell whether there are groups"
        if found.rows < FEW_ROWS
        else "no evidence of groups"
    )


def reason(found: Finding, picks: dict[str, int], k_max: int) -> str:
    """The verdict, its grounds and any caveat."""
    if found.k == 1:
        return " ".join(_no_evidence(found, min(found.segments, k_max)))
    sentences = [_grounds(found)]
    if found.k > k_max:
        sentences.append(f"That is more than `k_max={k_max}` allows: raise it, or leave it out.")
        return " ".join(sentences)
    if agreeing := [_CRITERIA[name] for name, pick in picks.items() if pick == found.k]:
        sentences.append(f"Criteria that also choose {found.k}: {', '.join(agreeing)}.")
    for k in found.alternatives:
        if k == found.separate:
            sentences.append(f"A coarser view has {k} separate groups, with valleys between them.")
        elif k <= k_max:
            sentences.append(
                f"The data also supports a {'coarser' if k < found.k else 'finer'} k = {k}."
            )
    if found.k != (segments := min(found.segments, k_max)):
        sentences.append(
            f"k-means follows these groups better with k = {segments}, so that is the cut. This "
            "happens with outliers, and with groups of very unequal size or shape."
        )
    return " ".join(sentences)


def _grounds(found: Finding) -> str:
    if found.evidence == "separate":
        few = f"There are only {found.rows} rows, but they form " * (found.rows < FEW_ROWS)
        return f"{few}{verdict(found)}: a valley of low density lies between neighbours."
    return (
        f"{verdict(found)}: the clusters are clearly tighter than in tables with the same skew and "
        "correlations but no groups. Some touch, so rows near a border could belong to either side."
    )


def _no_evidence(found: Finding, segments: int) -> list[str]:
    rows, valley = count(found.rows, "row"), "no valley of low density divides the rows"
    if found.rows < FEW_ROWS:
        sentences = [f"Too few rows to tell: with {rows}, only the plainest groups would show."]
    elif found.comparison.empty:
        sentences = [f"No evidence of groups: {valley}, and too few differ for any other test."]
    else:
        sentences = [
            f"No evidence of groups: {valley}, and the clusters are not clearly tighter than in "
            "tables with the same skew and correlations but no groups.",
            f"With only {rows}, groups that overlap could well be missed."
            if found.rows < 100
            else "Groups that overlap heavily would be missed.",
        ]
    if segments > 1:
        sentences.append(
            f"With no distinct groups found, {segments} segments (the elbow) are only a summary."
        )
    return sentences
