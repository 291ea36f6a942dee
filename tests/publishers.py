"""Archives in the publishers' layouts, a loopback server for them, and made-up Yelp users."""

import csv
import hashlib
import io
import json
import tarfile
import threading
import zipfile
from contextlib import contextmanager
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import numpy as np
import pandas as pd

from kmlib.data.downloads import DOWNLOADS

COMPLIMENTS = "hot more profile cute list note plain cool funny writer photos".split()  # noqa: SIM905


def tar_gz(files):
    """The bytes of a compressed tar of {name: bytes}."""
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz", compresslevel=1) as tar:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            tar.addfile(entry, io.BytesIO(content))
    return packed.getvalue()


def zipped(files):
    """The bytes of a zip of {name: bytes}."""
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return packed.getvalue()


def made_up_tumours(rows=60, genes=40, seed=0):
    """A `Class` column and log-expression columns, of which the first is constant."""
    rng = np.random.default_rng(seed)
    kinds = rng.integers(5, size=rows)
    levels = rng.normal(8, 1, (5, genes))[kinds] + rng.normal(size=(rows, genes))
    levels[:, 0] = 0
    table = pd.DataFrame(levels.round(10)).add_prefix("gene_")
    table.insert(0, "Class", np.array(["BRCA", "COAD", "KIRC", "LUAD", "PRAD"])[kinds])
    return table


def tcga_files(table):
    """The publisher's {path: bytes} for a table of `Class` and gene columns."""
    table = table.set_axis([f"sample_{i}" for i in range(len(table))])
    genes = table.drop(columns="Class")
    lines = ["," + ",".join(genes)]
    for sample, row in zip(genes.index, genes.to_numpy(), strict=True):
        lines.append(f"{sample}," + ",".join(map(str, row.tolist())))
    folder = DOWNLOADS["tcga"].folder
    return {
        f"{folder}/data.csv": "\n".join([*lines, ""]).encode(),
        f"{folder}/labels.csv": table[["Class"]].to_csv().encode(),
    }


def tcga_archive(table):
    return tar_gz(tcga_files(table))


def made_up_dass(rows=200, seed=0):
    """Q1A..Q42A from one continuum, with TIPI items and demographics."""
    rng = np.random.default_rng(seed)
    answers = (2.4 + rng.normal(0, 0.8, (rows, 1)) + rng.normal(0, 0.7, (rows, 42))).round()
    table = {f"Q{j + 1}A": answers[:, j].clip(1, 4).astype(int) for j in range(42)}
    table |= {f"TIPI{j}": rng.integers(0, 8, rows) for j in range(1, 11)}
    table |= {"education": rng.integers(0, 5, rows), "gender": rng.integers(0, 4, rows)}
    return pd.DataFrame(table | {"age": rng.integers(13, 70, rows)})


def dass_files(table):
    """The publisher's {path: bytes}. Positions, timings, words and countries are made up."""
    rng, rows, columns = np.random.default_rng(0), len(table), {}
    for j in range(1, 43):
        columns[f"Q{j}A"] = table[f"Q{j}A"]
        columns[f"Q{j}I"] = rng.integers(1, 43, rows)
        columns[f"Q{j}E"] = rng.integers(900, 9000, rows)
    columns["country"] = rng.choice(["MY", "US", "NA"], rows)
    columns["testelapse"] = rng.integers(100, 900, rows)
    for j in range(1, 17):
        columns[f"VCL{j}"] = (rng.random(rows) < (0.05 if j in (6, 9, 12) else 0.7)).astype(int)
    columns |= {name: table[name] for name in table if name not in columns}
    text = pd.DataFrame(columns).to_csv(sep="\t", index=False)
    folder = DOWNLOADS["dass"].folder
    return {f"{folder}/codebook.txt": b"A codebook.", f"{folder}/data.csv": text.encode()}


def dass_archive(table):
    return zipped(dass_files(table))


@contextmanager
def publishing(monkeypatch, name, archive, sent=None, statuses=()):
    """Point the download `name` at a loopback server of `archive`, and yield its list of requests.

    The server answers the first requests with the `statuses`. It announces the whole archive, but
    sends `sent` if that is given. A second address has the same in a zip.
    """
    download, requests, statuses = DOWNLOADS[name], [], iter(statuses)
    sent = archive if sent is None else sent

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            if status := next(statuses, None):
                self.send_error(status)
                return
            wrapped = self.path == "/second" and zipped({download.archives[0]: sent})
            self.send_response(200)
            self.send_header("Content-Length", str(len(wrapped or archive)))
            self.end_headers()
            self.wfile.write(wrapped or sent)

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        root = f"http://127.0.0.1:{server.server_port}"
        local = {"url": f"{root}/first", "wrapped_url": download.wrapped_url and f"{root}/second"}
        sha256 = hashlib.sha256(archive).hexdigest()
        monkeypatch.setitem(DOWNLOADS, name, replace(download, **local, sha256=sha256))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr("pooch.core.time", SimpleNamespace(sleep=lambda seconds: None))
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield requests
        finally:
            server.shutdown()


def made_up_users(rows, seed=0):
    """The features of made-up Yelp users: heavy-tailed counts that rise together."""
    rng = np.random.default_rng(seed)
    activity = rng.normal(size=rows) + 2.5 * (rng.random(rows) < 0.05)

    def counts(level):
        return rng.poisson(np.exp(level + 1.2 * activity + rng.normal(0, 0.6, rows)))

    table = {"review_count": 1 + counts(1.5), "useful": counts(1.5), "funny": counts(0.3)}
    table |= {"cool": counts(0.5), "fans": counts(-2)}
    table["average_stars"] = rng.normal(3.7, 1, rows).clip(1, 5).round(2)
    table |= {f"compliment_{kind}": counts(-1.5 - j / 4) for j, kind in enumerate(COMPLIMENTS)}
    table["year_joined"] = rng.integers(2005, 2022, rows)
    table["elite_years"] = (activity > 2) * rng.integers(1, 8, rows)
    table["friends"] = counts(2.35).clip(max=5000)
    return pd.DataFrame(table, pd.Index([f"made-up-{i:014d}" for i in range(rows)], name="user_id"))


def yelp_records(users, edition):
    """Each user as the edition of 2014, 2018 or 2022 writes them."""
    for user_id, *values in users.itertuples(name=None):
        user = {"user_id": user_id, "name": "Zoë, made up"} | dict(zip(users, values, strict=True))
        year = user.pop("year_joined")
        elite = [str(2021 - j) for j in range(user.pop("elite_years"))][::-1]
        friends = ["made-up-friend-0000000"] * user["friends"]
        if edition == 2014:
            user["votes"] = {kind: user.pop(kind) for kind in ("funny", "useful", "cool")}
            given = {kind: user.pop(f"compliment_{kind}") for kind in COMPLIMENTS}
            user["compliments"] = {kind: number for kind, number in given.items() if number}
            user |= {"elite": list(map(int, elite)), "friends": friends}
            user["yelping_since"] = f"{year}-03"
        elif edition == 2018:
            user |= {"elite": ", ".join(elite) or "None", "friends": ", ".join(friends) or "None"}
            user["yelping_since"] = f"{year}-03-14"
        else:
            user["elite"] = ",".join(elite).replace("2020", "20,20")
            user["friends"] = ", ".join(friends) or "None"
            user["yelping_since"] = f"{year}-03-14 15:09:26"
        yield user


def write_yelp(path, users, edition=2022):
    """Write the user file: CSV for 2018, and otherwise JSON lines."""
    with open(path, "w", encoding="utf-8", newline="") as file:
        writer = None
        for user in yelp_records(users, edition):
            if edition != 2018:
                file.write(json.dumps(user, ensure_ascii=False, separators=(",", ":")) + "\n")
                continue
            if writer is None:
                writer = csv.DictWriter(file, sorted(user))
                writer.writeheader()
            writer.writerow(user)
    return path


def yelp_archive(user_lines):
    """The bytes of `Yelp-JSON.zip`: a zip of a compressed tar, in which the users come last."""
    tables = {"Dataset_User_Agreement.pdf": b"%PDF", "yelp_academic_dataset_business.json": b"{}\n"}
    tar = tar_gz(tables | {"yelp_academic_dataset_user.json": user_lines})
    return zipped({"__MACOSX/._yelp_dataset.tar": b"\0", "Yelp JSON/yelp_dataset.tar": tar})
