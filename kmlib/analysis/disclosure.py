"""What a report or a saved model may show: no value that singles out a person or a few rows."""

import pandas as pd

from kmlib.io.names import is_id_name, is_personal_name

HANDFUL = 5  # A value or a mean is shown only if it stands for more rows than this.
MAX_LEVELS = 20
_CONTACT = r".*(\S@\S+\.\w|://|\d(\D{0,2}\d){6})"  # An e-mail or web address, or a long number.


def shareable_columns(annotations: pd.DataFrame) -> list[str]:
    """The columns that describe groups of rows: measurements, and categories with common levels.

    A person can have many rows, so being repeated does not make a value safe. A column is left out
    if it is named or spelled like personal data, or if it only renames one that is.
    """
    personal = [name for name, column in annotations.items() if _is_personal(str(name), column)]
    return [
        str(name)
        for name, column in annotations.items()
        if name not in personal
        and (is_measurement(column) or _is_category(column))
        and not any(_renames(column, annotations[other]) for other in personal)
    ]


def is_measurement(column: pd.Series) -> bool:
    return column.dtype.kind in "iuf" and column.nunique() > MAX_LEVELS


def pool_rare(column: pd.Series) -> pd.Series:
    """A category as text, with the levels of a handful of rows under one name."""
    text = column.astype("string")
    return text.mask(text.map(text.value_counts()).le(HANDFUL).fillna(False), "(rare values)")


def _is_category(column: pd.Series) -> bool:
    counts = column.value_counts()
    if column.dtype.kind in "mM" or not (counts > HANDFUL).any():
        return False
    effective_levels = counts.sum() ** 2 / (counts**2).sum()  # The inverse Simpson index.
    return bool(effective_levels <= min(MAX_LEVELS, counts.sum() / HANDFUL))


def _is_personal(name: str, column: pd.Series) -> bool:
    if is_personal_name(name) or is_id_name(name):
        return True
    values = column.dropna().drop_duplicates().head(100)
    if column.dtype.kind in "iuf":
        return bool(len(values) and ((values >= 1e8) & (values % 1 == 0)).all())
    return bool(len(values) and values.astype("string").str.match(_CONTACT).mean() > 0.5)


def _renames(column: pd.Series, other: pd.Series) -> bool:
    """Whether two columns that are no measurements divide the rows in the same way."""
    if is_measurement(column):
        return False
    return bool((column.factorize()[0] == other.factorize()[0]).all())
