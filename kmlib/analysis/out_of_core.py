"""An analysis of Parquet files that are too large for memory.

The preparation and the components are fitted to a sample. Every row is then prepared by them,
clustered and labelled on Dask, a partition at a time.
"""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from distributed import Client

import kmlib
from kmlib._common.wording import count
from kmlib._engine.threads import thread_count, threads
from kmlib.analysis.pipeline import Space, project
from kmlib.io.missing import Missing

SAMPLE_CELLS = 2_000_000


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


@dataclass(frozen=True)
class Folder:
    """The files' table, and the `space` that a sample of it was prepared in."""

    frame: dd.DataFrame
    space: Space
    missing: Any

    def matrix(self) -> Any:
        """What is clustered, for every row, as a lazy array."""
        meta = self.space.matrix[:0]
        array = self.frame.map_partitions(_Embed(self.space, self.missing), meta=meta)
        return array.map_blocks(np.asarray, chunks=(array.chunks[0], meta.shape[1:]), meta=meta)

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
        id, embed = self.space.dataset.ids.name, _Embed(self.space, self.missing)
        named = id in self.frame.columns

        def label(part: pd.DataFrame) -> pd.DataFrame:
            labels = kmlib.nearest(embed(part), centers)[0] if len(part) else np.empty(0, np.int32)
            return (part[[id]] if named else part[[]]).assign(cluster=labels)

        tasks, done = [dask.delayed(label)(part) for part in self.frame.to_delayed()], 0
        ids = pa.array(pd.Series(dtype=self.frame[id].dtype)).type if named else pa.int64()
        schema = pa.schema([(id if named else "row", ids), ("cluster", pa.int32())])
        with pq.ParquetWriter(path, schema) as writer:
            for start in range(0, len(tasks), batch):
                for part in dask.compute(*tasks[start : start + batch]):
                    if not named:
                        part.insert(0, "row", np.arange(done, done + len(part)) + 1)
                    writer.write_table(pa.Table.from_pandas(part, schema, preserve_index=False))
                    done += len(part)


def read_folder(
    path: Path, reading: dict[str, Any], projecting: dict[str, Any], random_state: int = 0
) -> Folder:
    """Sample the files, and settle their columns and preparation as `analyse` would."""
    if not path.exists():
        raise FileNotFoundError(f"There is no file or folder '{path}'.")
    frame = dd.read_parquet(path, split_row_groups="adaptive", blocksize="32MiB")
    if frame.index.name is not None:
        frame = frame.reset_index()
    rows = len(frame) if len(frame.columns) else 0
    if rows == 0:
        raise ValueError(f"{path} holds no Parquet file with rows.")
    share = max(SAMPLE_CELLS / len(frame.columns), 1000) / rows
    draw = dask.delayed(_draw)
    parts = [draw(part, share, [random_state, i]) for i, part in enumerate(frame.to_delayed())]
    sample, ends = (
        pd.concat(p, ignore_index=True) for p in zip(*dask.compute(*parts), strict=True)
    )
    if len(ends):
        ends = ends.iloc[_extremes(ends)]
        if projecting.get("scale") not in ("minmax", "log"):  # Outliers would weigh too much.
            ends = ends.iloc[_extremes(ends.loc[:, sample.nunique() <= 1])]
        sample = pd.concat([sample, ends], ignore_index=True)

    dataset = kmlib.load(sample, **reading)
    told = f"Took {count(rows, 'row')} and {count(dataset.features.shape[1], 'feature')}."
    if share < 1:
        told += f" The choices below were made on a sample of {len(sample):,} rows."
    dataset = replace(dataset, name=path.stem, notes=(told, *dataset.notes[1:]))
    return Folder(frame, project(dataset, **projecting), reading.get("missing"))


class _Embed:
    """Prepares a partition. It leaves the sample behind, so that little is sent to the workers."""

    def __init__(self, space: Space, missing: Any) -> None:
        self.preparation = replace(space.preparation, matrix=space.preparation.matrix[:0].copy())
        self.components = space.components if space.n_components else None
        self.empty, self.names = space.matrix[:0].copy(), list(space.preparation.inputs)
        self.codes = Missing([*missing, "none"], self.names) if missing else None

    def __call__(self, part: pd.DataFrame) -> np.ndarray:
        if len(part) == 0:
            return self.empty
        rows = part.rename(columns=lambda name: str(name).strip())[self.names]
        X = rows.to_numpy(self.empty.dtype, copy=self.codes is not None)
        if self.codes:
            self.codes.blank_out(X, self.names)
        with threads(1):
            X = self.preparation.transform(X)
            return self.components.transform(X)[:, : self.empty.shape[1]] if self.components else X


def _draw(part: pd.DataFrame, share: float, seed: list[int]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A random share of the rows; and of the others, those that hold a column's ends."""
    drawn = np.random.default_rng(seed).random(len(part)) < share
    ends = np.array(_extremes(part), np.intp)
    return part[drawn], part.iloc[ends[~drawn[ends]]]


def _extremes(part: pd.DataFrame) -> list[int]:
    numbers = part.select_dtypes("number").reset_index(drop=True).dropna(axis=1, how="all")
    return sorted({*numbers.idxmin(), *numbers.idxmax()}) if numbers.size else []
