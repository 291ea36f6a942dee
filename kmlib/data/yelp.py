"""The user table of the Yelp Open Dataset, in its editions of about 2014, about 2018 and 2022."""

import csv
import io
import json
import math
import re
from array import array
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from operator import itemgetter
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
import pandas as pd
import pyarrow as pa

from kmlib import __version__
from kmlib.data.catalog import named
from kmlib.data.downloads import data_folder
from kmlib.io.archives import Member, members
from kmlib.io.dataset import Dataset, checksum
from kmlib.io.output import whole_file

ADDRESS = "https://business.yelp.com/data/resources/open-dataset/"
TERMS = "Yelp's terms forbid passing these rows on, and restrict publishing results from them."
CACHE = "yelp-cache.npz"

_VOTES = "useful", "funny", "cool"
_COMPLIMENTS = "hot more profile cute list note plain cool funny writer photos".split()  # noqa: SIM905
_STORED = ["review_count", *_VOTES, "fans", "average_stars"]
_STORED += [f"compliment_{kind}" for kind in _COMPLIMENTS]
_NESTED = [name for name in _STORED if name in _VOTES or name.startswith("compliment_")]
_BLANK = "", "None", "NA"
FEATURES = [*_STORED, "year_joined", "elite_years", "friends"]
_stored = itemgetter(*_STORED)
_TELLING = rb"yelping.since", rb"user.id", rb"review.count", rb"elite", rb"compliment(s|.hot)"
_YEAR = re.compile(r"\b20\d\d\b")
_LONGEST_ID = 64  # Yelp's have 22 letters.
_LONGEST_LINE = 1 << 24  # The longest lists of friends take under a megabyte.


def is_yelp(path: Path) -> bool:
    """Whether `path` is Yelp's user file, or an archive of Yelp's."""
    if _cached("status", _status(path), ["status"]):
        return True
    with members(path) as files:
        return any(_holds_users(file) or _is_other_table(file, path) for file in files)


def load_yelp(path: Path) -> Dataset:
    """The users' activity. It is read once, and then from a cache until the content changes."""
    status, parts = _status(path), ["ids", "values", "sha256"]
    if not (saved := _cached("status", status, parts)):
        sha256 = checksum(path)  # A file that was only touched or renamed is not parsed again.
        saved = _cached("sha256", sha256, parts) or _read(path) | {"sha256": sha256}
        with suppress(OSError):  # A read-only data folder costs only time.
            _keep(saved | {"status": status, "version": __version__})
    ids = pd.Index(pa.array(saved["ids"]).cast(pa.string()).to_pandas(), name="user_id")
    values = saved["values"]
    features = pd.DataFrame(values, ids, FEATURES[: values.shape[1]], copy=False)
    data = named("yelp", features, pd.DataFrame(index=features.index), path, str(saved["sha256"]))
    return replace(data, notes=(TERMS,))


def _status(path: Path) -> str:
    """What changes whenever the file may have."""
    found = path.stat()
    return f"{found.st_dev} {found.st_ino} {found.st_size} {found.st_mtime_ns} {found.st_ctime_ns}"


def _cached(key: str, value: str, parts: list[str]) -> dict[str, Any]:
    """These parts of the cache, if it is whole and its `key` has this value."""
    with (
        suppress(OSError, ValueError, EOFError, KeyError, BadZipFile),
        (data_folder() / CACHE).open("rb") as file,
    ):
        saved = np.load(file)
        if saved["version"] == __version__ and saved[key] == value:
            return {part: saved[part] for part in parts}
    return {}


def _keep(saved: dict[str, Any]) -> None:
    """Yelp's rows are kept once, for their owner alone."""
    folder = data_folder()
    folder.mkdir(parents=True, exist_ok=True)
    for earlier in folder / CACHE, *folder.glob(f"yelp-{'[0-9a-f]' * 16}.npz"):  # As 0.1.0 wrote.
        earlier.unlink(missing_ok=True)
    with whole_file(folder / CACHE) as draft:
        draft.touch(0o600)
        np.savez(draft, **saved)


def _holds_users(file: Member) -> bool:
    head = file.head().lower()
    return 0 not in head[:100] and all(re.search(field, head) for field in _TELLING)


def _is_other_table(file: Member, path: Path) -> bool:
    """Yelp's archives hold gigabytes of other tables first. One name is enough to know them by."""
    return file.name.startswith("yelp_academic_dataset_") and not path.name.startswith(file.name)


def _read(path: Path) -> dict[str, Any]:
    with members(path) as files:
        for file in files:
            if _holds_users(file) or file.name.startswith("yelp_academic_dataset_user."):
                return _read_users(file)
    raise ValueError("This archive of Yelp's does not hold yelp_academic_dataset_user.json.")


def _read_users(file: Member) -> dict[str, np.ndarray]:
    is_json = b"{" in file.head()[:8] or ".json" in file.name
    text = io.TextIOWrapper(file.stream, "utf-8-sig", errors="replace", newline="")
    number = 0

    def lines() -> Iterator[str]:
        nonlocal number
        while line := text.readline(_LONGEST_LINE):
            number += 1
            if len(line) == _LONGEST_LINE:
                raise ValueError("it is too long")
            if not line.isspace():
                yield line

    ids, values = [], array("d")
    try:
        for user in map(json.loads, lines()) if is_json else _csv_records(lines()):
            values.extend(_activity(user))
            ids.append(user["user_id"].encode())
            if len(ids[-1]) > _LONGEST_ID:
                raise ValueError("its user_id is too long")
    except (ValueError, TypeError, KeyError, AttributeError, csv.Error, RecursionError) as error:
        why = f"it has no {error}" if isinstance(error, KeyError) else getattr(error, "msg", error)
        raise ValueError(f"Line {number} of {file.name} is damaged: {why}.") from None
    if not ids:
        raise ValueError(f"{file.name} holds no users.")
    matrix = np.frombuffer(values).reshape(len(ids), len(FEATURES))
    lacks_friends = np.isnan(matrix[:, -1]).all()
    return {"ids": np.array(ids), "values": matrix[:, :-1].copy() if lacks_friends else matrix}


def _csv_records(lines: Iterator[str]) -> Iterator[dict[str, str]]:
    csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_LINE))
    header = next((line for line in lines if "review" in line.lower()), "")
    separator = max(",;\t", key=header.count)
    rows = csv.reader(
        chain([header], lines), delimiter=separator, skipinitialspace=True, strict=True
    )
    names = [_field(heading) for heading in next(rows)]
    # Flattened to CSV, the 2014 edition has blanks for the zeros, and no column for all zeros.
    flattened = re.search(r"(?i)compliments[._ ]", header)
    zeros = dict.fromkeys(_NESTED, "0") if flattened else {}
    for row in filter(any, rows):
        if len(row) != len(names):
            raise ValueError(f"it has {len(row)} fields, and the header has {len(names)}")
        user = dict(zip(names, row, strict=True))
        user["average_stars"] = user["average_stars"].replace(",", ".")  # The one fraction.
        yield user | {name: zero for name, zero in zeros.items() if user.get(name, "") in _BLANK}


def _field(heading: str) -> str:
    """A column's name in the later editions: `votes.useful` is `useful`."""
    name = re.sub(r"[ .]", "_", heading.strip().lower())
    return name.removeprefix("votes_").replace("compliments_", "compliment_")


def _activity(user: dict[str, Any]) -> list[float]:
    """One user's values of `FEATURES`."""
    if "votes" in user:  # The 2014 edition nests its counts, and leaves out the zeros.
        user |= {kind: user["votes"].get(kind, 0) for kind in _VOTES}
        user |= {f"compliment_{kind}": user["compliments"].get(kind, 0) for kind in _COMPLIMENTS}
    stored = list(map(float, _stored(user)))
    if not math.isfinite(sum(stored)):
        raise ValueError("a count is not a finite number")
    elite = user["elite"]
    if isinstance(elite, str):  # The 2022 edition writes 2020 as "20,20".
        elite = re.sub(r"\b20,20\b", "2020", elite)
    friends = _length(user["friends"]) if "friends" in user else math.nan
    if not (year := _YEAR.search(user["yelping_since"])):
        raise ValueError("yelping_since holds no year")
    return [*stored, int(year[0]), _length(elite), friends]


def _length(items: str | list[Any] | None) -> int:
    """The length of a list, which may be written as text."""
    if isinstance(items, list):
        return len(items)
    return 0 if items is None or items in (*_BLANK, "[]") else items.count(",") + 1
