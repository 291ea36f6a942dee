"""Made-up people who answered ten items, and their answers as each survey tool exports them."""

import json

import numpy as np
import pandas as pd

N = 150
AGREE = ["Strongly disagree", "Disagree", "Neither agree nor disagree", "Agree", "Strongly agree"]
SIGNS = np.array([1, 1, -1, 1, 1, 1, 1, 1, -1, 1])

_rng = np.random.default_rng(0)
GROUPS = np.arange(N) % 3
_traits = np.array([[-1.4, -1.2], [1.3, -1.2], [0.2, 1.4]])[GROUPS].repeat(5, axis=1)
ANSWERS = np.rint(3 + SIGNS * _traits + _rng.normal(0, 0.55, (N, 10))).clip(1, 5)
AGE = _rng.integers(18, 70, N) + 10 * GROUPS
DEPARTMENT = _rng.integers(1, 6, N)
WEIGHT = _rng.uniform(0.3, 1.8, N).round(2)
STARTS = pd.Timestamp("2024-03-01 09:00:07") + pd.to_timedelta(np.arange(N) * 1_234, "s")
SECONDS = _rng.integers(90, 600, N)
ENDS = STARTS + pd.to_timedelta(SECONDS, "s")


def items(names, labels=None):
    table = pd.DataFrame(ANSWERS.astype(int), columns=list(names))
    return table.map(lambda code: labels[code - 1]) if labels else table


def plain(labels=None):
    names = [f"{scale}{i}" for scale in ("mood", "work") for i in range(1, 6)]
    return items(names, labels).assign(age=AGE)


def scales(names):
    signed = ["-" * int(sign < 0) + name for sign, name in zip(SIGNS, names, strict=False)]
    return {"range": [1, 5], "scales": {"mood": signed[:5], "work": signed[5:]}}


def _with_rows(table, *rows):
    return pd.concat([pd.DataFrame(rows, columns=table.columns), table], ignore_index=True)


def qualtrics(labels=None, import_ids=True, grids=True):
    names = [f"Q{q}_{i}" if grids else f"Q{5 * q + i}" for q in (1, 2) for i in range(1, 6)]
    own = {
        "StartDate": STARTS.astype(str),
        "EndDate": ENDS.astype(str),
        "Status": "IP Address" if labels else 0,
        "IPAddress": [f"192.0.2.{i}" for i in range(N)],
        "Progress": 100,
        "Duration (in seconds)": SECONDS,
        "Finished": "True" if labels else 1,
        "RecordedDate": ENDS.astype(str),
        "ResponseId": [f"R_{i * 7919:x}" for i in range(N)],
        "RecipientEmail": "",
        "LocationLatitude": WEIGHT * 30,
        "DistributionChannel": "anonymous",
        "UserLanguage": "EN",
        "Q1": AGE,
        "Q2": DEPARTMENT,
    }
    timers = {"Q30_Page Submit": WEIGHT * 9, "Q30_Click Count": DEPARTMENT[::-1], "Q31_4_TEXT": ""}
    order = {f"Q1_DO_{i}": (DEPARTMENT + i) % 5 + 1 for i in range(1, 6)}
    table = pd.concat([pd.DataFrame(own), items(names, labels)], axis=1)
    table = table.assign(**timers, **order, SC0=ANSWERS.sum(axis=1))
    wording = {
        name: f"How far,\nif at all? - I feel {name}" if grids else f"I feel {name}"
        for name in names
    }
    wording |= {"Q1": "How old are you?", "Q2": "Choose the team that you belong to"}
    rows = [[wording.get(name, name) for name in table]]
    rows += [[json.dumps({"ImportId": name}) for name in table]] * import_ids
    return _with_rows(table, *rows)


def legacy_qualtrics():
    own = {
        "ResponseID": [f"R_{i * 7919:x}" for i in range(N)],
        "ResponseSet": "Default Response Set",
        "Name": "Anonymous",
        "ExternalDataReference": "",
        "EmailAddress": "",
        "IPAddress": "192.0.2.1",
        "Status": 0,
        "StartDate": STARTS.astype(str),
        "EndDate": ENDS.astype(str),
        "Finished": 1,
    }
    timing = "First Click", "Last Click", "Page Submit", "Click Count"
    wording = [*own, *(f"How far?-Statement {i}" for i in range(10))]
    wording += [*(f"Timing-{time}" for time in timing), "LocationAccuracy", ""]
    table = pd.DataFrame(own).set_axis([f"V{i}" for i in range(1, 11)], axis=1)
    table = table.join(items(f"Q{q}_{i}" for q in (1, 2) for i in range(1, 6)))
    table = table.assign(**{f"Q3_{i}": DEPARTMENT for i in range(1, 5)}, LocationAccuracy=-1)
    return _with_rows(table.assign(**{"": ""}), wording)


def survey_monkey(labels=AGREE):
    own = {
        "Respondent ID": 114_000_000_000 + np.arange(N) * 977,
        "Collector ID": 400_100,
        "Start Date": STARTS.strftime("%m/%d/%Y %I:%M:%S %p"),
        "End Date": ENDS.strftime("%m/%d/%Y %I:%M:%S %p"),
        **dict.fromkeys(["IP Address", "Email Address", "First Name", "Custom Data 1"], ""),
        "What is your age?": AGE,
    }
    ticks = {way: np.where(i < DEPARTMENT, way, "") for i, way in enumerate(["Bus", "Car", "Bike"])}
    table = pd.DataFrame(own).join(items((f"Statement {c}" for c in "ABCDEFGHIJ"), labels))
    table = table.assign(**ticks, weight=WEIGHT)
    parts = [""] * 8 + ["Open-Ended Response", *table.columns[9:-1], ""]
    questions = [*own, "At home?", *[""] * 4, "At work?", *[""] * 4, "Travel?", "", "", "weight"]
    return _with_rows(table, parts).set_axis(questions, axis=1)


def expanded_survey_monkey():
    table = survey_monkey()
    headings, columns = [], []
    for j, question in enumerate(table.columns):
        part, values = table.iloc[0, j], table.iloc[1:, j]
        for choice in AGREE if part.startswith("Statement") else [None]:
            headings.append(question if choice in (None, AGREE[0]) else "")
            own = values.where(values == choice, "") if choice else values
            columns.append([f"{part} - {choice}" if choice else part, *own])
    return pd.DataFrame(zip(*columns, strict=True), columns=headings)


def google_forms(labels=AGREE, grids=True):
    names = [f"How far? [I feel {c}]" if grids else f"I often feel like {c}." for c in "ABCDEFGHIJ"]
    own = {"Timestamp": STARTS.strftime("%Y/%m/%d %I:%M:%S %p GMT+1"), "How old are you?": AGE}
    table = pd.DataFrame(own).join(items(names, labels))
    return table.assign(**{"How many children do you have?": DEPARTMENT - 1})


def redcap():
    own = {"study_id": np.arange(N) + 1, "redcap_survey_identifier": "", "site": DEPARTMENT}
    own |= {"weight": WEIGHT * 70, "background_complete": 2, "mood_timestamp": STARTS.astype(str)}
    names = ["calm", "glad", "tense", "rested", "warm", "busy", "keen", "proud", "bored", "able"]
    ticks = {f"meds___{i}": (i < DEPARTMENT) * 1 for i in range(1, 4)}
    return pd.DataFrame(own).join(items(names)).assign(**ticks, mood_complete=2)


def labelled_redcap():
    own = {"Record ID": np.arange(N) + 1, "Event Name": "Baseline", "Age": AGE}
    ticks = {f"Drugs (choice={c})": np.where(DEPARTMENT > 2, "Checked", "Unchecked") for c in "ABC"}
    table = pd.DataFrame(own).join(items((f"I feel {c}" for c in "ABCDEFGHIJ"), AGREE))
    return table.assign(**ticks, **{"Complete?": "Complete"})
