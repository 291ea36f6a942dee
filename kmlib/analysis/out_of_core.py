"""An analysis of Parquet files that are too large for memory.

The recipe is fitted to a sample. The workers then prepare every row by it, once, and keep the
result on their disks for the passes of k-means.
"""

import logging
import pickle
import re
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from distributed import Client, get_worker

import kmlib
from kmlib._common.wording import count
from kmlib._engine.threads import thread_count, threads
from kmlib.analysis.model import Model
from kmlib.analysis.pipeline import Analysis, Space, project
from kmlib.analysis.recipe.fitted import FittedRecipe
from kmlib.analysis.recipe.rules import as_recipe

SAMPLE_VALUES = 2_000_000


@contextmanager
def connect(scheduler: str) -> Iterator[Client]:
    """The Dask cluster at this address or, for "local", a worker for each core of this machine."""
    if scheduler == "local":
        local = {"n_workers": thread_count(), "threads_per_worker": 1, "host": "127.0.0.1"}
        quiet = {"dashboard_address": "127.0.0.1:0", "silence_logs": logging.CRITICAL}
        client = Client(**local, **quiet)
    else:
        client = Client(scheduler, timeout=10)
    with client:
        yield client


class _Part(NamedTuple):
    """A partition, prepared. `matrix` and `weights` cover its `clustered` rows."""

    ids: pd.Index
    clustered: np.ndarray
    matrix: np.ndarray
    weights: np.ndarray | None


@dataclass(frozen=True)
class Folder:
    """The prepared rows of all the files, and the `space` of the sample that settled the recipe."""

    space: Space
    parts: list[Any]  # Each is a delayed `_Part`.
    lengths: list[int]  # The rows of each that get a cluster.
    notes: list[str]

    def matrix(self) -> da.Array:
        """What is clustered, as a lazy array."""
        return self._array("matrix", self.space.matrix)

    def cluster(self, k: int, **options: Any) -> Analysis:
        """An analysis of the sample, with the centres, sizes and SSE of a fit to all the rows."""
        space, names = self.space, None
        if str(options.get("init")).endswith(".json"):  # An earlier model's clusters are kept.
            start = space.cluster(k, **options)
            options, names = options | {"init": start.clustering.centers}, start.names
        weights = None if space.weights is None else self._array("weights", space.weights)
        fit = kmlib.kmeans(self.matrix(), k, sample_weight=weights, **options)
        fit = replace(fit, labels=kmlib.nearest(space.matrix, fit.centers)[0])
        fields = {name: getattr(space, name) for name in Space.__dataclass_fields__}
        return Analysis(**fields, clustering=fit, choice=None, names=names)

    def picture(self, centers: np.ndarray) -> tuple[pd.DataFrame, np.ndarray]:
        """The sample in the plane and its labels; and the centres, so that every cluster shows."""
        space = self.space
        if space.n_components:
            spots = np.pad(centers, [(0, 0), (0, 1)])[:, : space.plane.shape[1]]
        else:
            spots = space.components.transform(centers)
        labels = np.r_[kmlib.nearest(space.matrix, centers)[0], : len(centers)]
        return pd.DataFrame(np.r_[space.plane, spots], columns=space.plane_names), labels

    def write_labels(self, centers: np.ndarray, path: Path, batch: int = 16) -> None:
        """One Parquet file with each row's id, or else its number, and its cluster, in order."""
        tasks = [dask.delayed(_label)(part, centers) for part in self.parts]
        schema = tasks[0].compute().schema
        with pq.ParquetWriter(path, schema, use_dictionary=["cluster"]) as writer:
            for start in range(0, len(tasks), batch):
                for table in dask.compute(*tasks[start : start + batch]):
                    writer.write_table(table.cast(schema))

    def _array(self, name: str, like: np.ndarray) -> da.Array:
        return da.concatenate(
            [
                da.from_delayed(getattr(part, name), (length, *like.shape[1:]), like.dtype)
                for part, length in zip(self.parts, self.lengths, strict=True)
                if length
            ]
        )


def read_folder(
    path: Path, reading: dict[str, Any], projecting: dict[str, Any], random_state: int = 0
) -> Folder:
    """Settle the recipe on a sample, as `analyse` would, and prepare all rows on Dask's workers."""
    if not path.exists():
        raise FileNotFoundError(f"There is no file or folder '{path}'.")
    frame = dd.read_parquet(path, split_row_groups="adaptive", blocksize="32MiB")
    if frame.index.name is not None:
        frame = frame.reset_index()
    rows = len(frame) if len(frame.columns) else 0
    if rows == 0:
        raise ValueError(f"{path} holds no Parquet file with rows.")
    parts, share = frame.to_delayed(), max(SAMPLE_VALUES / len(frame.columns), 1000) / rows
    draws = [dask.delayed(_draw)(part, share, [random_state, i]) for i, part in enumerate(parts)]
    sizes, drawn, extremes = zip(*dask.compute(*draws), strict=True)
    sample, ends = pd.concat(drawn, ignore_index=True), pd.concat(extremes, ignore_index=True)
    if len(ends):
        ends = ends.iloc[_extremes(ends)]
        recipe = as_recipe(projecting.get("recipe"))
        if projecting.get("scale", recipe.scale) not in ("minmax", "log"):  # Outliers would weigh.
            ends = ends.iloc[_extremes(ends.loc[:, sample.nunique() <= 1])]
        sample = pd.concat([sample, ends], ignore_index=True)

    options: dict[str, Any] = {**projecting, **reading, "transpose": False}
    space = project(sample, **options)
    space = replace(space, dataset=replace(space.dataset, name=path.stem))
    id = next((name for name, c in space.dataset.columns.items() if c.role == "id"), None)
    model = space.cluster(1).model  # For its recipe and components; it holds no rows.
    prepare = dask.delayed(partial(_prepare, model, id))
    firsts = np.cumsum([1, *sizes]).tolist()
    stored = dask.persist(*(prepare(parts[i], firsts[i]) for i in np.flatnonzero(sizes)))
    lengths = list(dask.compute(*(dask.delayed(_length)(part) for part in stored)))

    notes = [f"Took {count(rows, 'row')} and {count(space.features.shape[1], 'feature')}."]
    if share < 1:
        notes[0] += f" The choices and counts below are those of a sample of {len(sample):,} rows."
    notes += space.notes[1:]
    if share < 1 and sum(lengths) < rows:
        notes.append(f"In all, {count(rows - sum(lengths), 'row')} got no cluster.")
    return Folder(space, [dask.delayed(_load)(part) for part in stored], lengths, notes)


def _prepare(model: Model, id: str | None, part: pd.DataFrame, first: int) -> "_OnDisk":
    """Prepare a partition whose rows count from `first`."""
    numbers = pd.RangeIndex(first, first + len(part), name="row")
    part = part.rename(columns=lambda name: str(name).strip()).set_axis(numbers)
    fitted, weights = model.fitted, None
    with threads(1):  # Dask runs the partitions side by side.
        try:
            data = fitted.read(_inputs(fitted, part.drop(columns=[id] if id else [])))
        except ValueError as error:  # Its message counts rows from the partition's start.
            text = re.sub(r"^Row (\d+)", lambda row: f"Row {int(row[1]) + first - 1}", str(error))
            raise ValueError(text) from None
        rows = fitted.rows(data)
        matrix = model.embed(rows.features) if len(rows.features) else model.centers[:0]
    places = rows.features.index.to_numpy() - first
    clustered = np.zeros(len(part), bool)
    clustered[places] = True
    for name in fitted.recipe.having("weight"):
        weights = pd.to_numeric(part[name]).to_numpy(float, na_value=0)[places]
        if (bad := (weights < 0) | np.isinf(weights)).any():
            where = f"{weights[bad][0]:g} at row {first + places[bad][0]}"
            raise ValueError(f"`weights=` must be finite and not negative, but is {where}.")
    return _OnDisk(_Part(pd.Index(part[id]) if id else numbers, clustered, matrix, weights))


def _inputs(fitted: FittedRecipe, part: pd.DataFrame) -> pd.DataFrame:
    """The columns that the recipe needs. Plain floats are read five times as fast as others."""
    if fitted.step:
        return part
    numbers = {name for name, kind in part.dtypes.items() if kind.kind in "iuf"}
    if not fitted.levels and numbers.issuperset(fitted.inputs):
        return part[fitted.inputs].astype(float)
    return part[list(fitted.recipe.having("feature"))]


def _label(part: _Part, centers: np.ndarray) -> pa.Table:
    labels = np.zeros(len(part.ids), np.int32)
    if len(part.matrix):
        with threads(1):
            labels[part.clustered] = kmlib.nearest(part.matrix, centers)[0]
    name = "id" if part.ids.name == "cluster" else part.ids.name
    return pa.table({name: pa.array(part.ids), "cluster": pa.array(labels, mask=~part.clustered)})


class _OnDisk:
    """A part in a file of its worker's, which lasts as long as Dask holds this handle.

    Were Dask to hold the part itself, it would write it to disk again after every pass.
    """

    def __init__(self, part: _Part) -> None:
        with tempfile.NamedTemporaryFile(dir=get_worker().local_directory, delete=False) as file:
            self.path = Path(file.name)
            weakref.finalize(self, self.path.unlink, missing_ok=True)
            pickle.dump(part, file, protocol=5)
        self.length = len(part.matrix)

    def __reduce__(self) -> tuple[Any, ...]:
        """Another worker is sent the part itself."""
        return _Part, tuple(_load(self))


def _length(stored: _OnDisk | _Part) -> int:
    return len(stored.matrix) if isinstance(stored, _Part) else stored.length


def _load(stored: _OnDisk | _Part) -> _Part:
    if isinstance(stored, _Part):
        return stored
    with stored.path.open("rb") as file:
        return pickle.load(file)


def _draw(
    part: pd.DataFrame, share: float, seed: list[int]
) -> tuple[int, pd.DataFrame, pd.DataFrame]:
    """The number of rows, a random share of them, and any others that hold a column's ends."""
    drawn = np.random.default_rng(seed).random(len(part)) < share
    ends = np.array(_extremes(part), np.intp)
    return len(part), part[drawn], part.iloc[ends[~drawn[ends]]]


def _extremes(part: pd.DataFrame) -> list[int]:
    numbers = part.select_dtypes("number").reset_index(drop=True).dropna(axis=1, how="all")
    return sorted({*numbers.idxmin(), *numbers.idxmax()}) if numbers.size else []
