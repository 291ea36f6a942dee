"""The expression recipe, its markers, its checks and its model."""

import json

import numpy as np
import pandas as pd
import pytest
from expression_samples import counts, groups, symbols
from scipy import sparse
from sklearn.metrics import adjusted_rand_score

import kmlib
from kmlib import plots
from kmlib.io.expression.dataset import SparseExpression

COUNTS, GROUPS = counts(), groups()
CPM = COUNTS / COUNTS.sum() * 1e6
NOISE = np.random.default_rng(0).normal(size=COUNTS.shape)


def agreement(labels, truth=GROUPS):
    return adjusted_rand_score(truth, labels)


@pytest.fixture(scope="module")
def study():
    return kmlib.analyse(COUNTS.assign(gene_name=symbols()), 3, genes=200)


@pytest.mark.parametrize(
    ("table", "kind"),
    [
        (COUNTS, "read counts"),
        (COUNTS + np.eye(600, 24) * (np.arange(24) == 0) / 2, "read counts"),
        (COUNTS * np.exp(NOISE / 50), "estimated"),
        (CPM, "TPM"),
        (COUNTS + 30 * NOISE, "intensities"),
        (COUNTS.clip(lower=20), "intensities"),
        (np.log2(CPM + 1), "logarithms"),
        (np.log2(CPM + 1).mask(NOISE > 2), "logarithms"),
    ],
)
def test_each_kind_of_value_is_named_and_gives_the_groups(table, kind):
    analysis = kmlib.analyse(table, 3)
    assert kind in analysis.step.notes[0]
    assert agreement(analysis.labels) == 1


def test_the_user_can_say_what_the_values_are():
    assert kmlib.analyse(COUNTS.clip(lower=20), 3, values="counts").step.values == "counts"
    with pytest.raises(ValueError, match="S00 has -1 for the gene ENSG0+, which cannot"):
        kmlib.analyse(COUNTS.mask(np.eye(600, 24) > 0, -1), 3, values="counts")


def test_the_features_are_the_most_variable_log_counts(study):
    logs = np.log2(1 + COUNTS / COUNTS.sum() * study.step.size).set_axis(symbols())
    expected = logs.loc[logs.var(axis=1).nlargest(200).index].T
    pd.testing.assert_frame_equal(
        study.features, expected, check_like=True, check_names=False, check_index_type=False
    )


@pytest.mark.parametrize("dtype", ["uint16", "int64", "float32"])
def test_sparse_counts_stay_sparse_and_give_the_same_result(monkeypatch, dtype):
    X = counts(60, level=-1).T.to_numpy().astype(dtype)
    dense = kmlib.analyse(X, 3, values="counts", genes=100)
    monkeypatch.setattr(SparseExpression, "_dense", property(lambda _: pytest.fail("densified")))
    analysis = kmlib.analyse(matrix := sparse.csr_matrix(X), 3, genes=100)
    np.testing.assert_allclose(analysis.features, dense.features, atol=1e-5)
    assert agreement(analysis.labels, dense.labels) == 1
    assert list(analysis.predict(matrix)) == list(analysis.labels)
    assert list(kmlib.sample_quality(analysis).library_size) == list(X.sum(axis=1))
    np.testing.assert_array_equal(matrix.toarray(), X)


def test_a_failed_library_gets_no_cluster():
    analysis = kmlib.analyse(COUNTS.assign(empty=0, failed=np.eye(600)[0] * 9), 3)
    assert list(analysis.left_out.index) == ["empty", "failed"]
    assert agreement(analysis.labels.dropna()) == 1


def test_markers_are_log_fold_changes_of_normalised_values(study):
    markers = study.markers(20)
    assert (np.sign(markers["mean"] - markers.others) == np.sign(markers.difference)).all()
    assert (study.markers(20, only_higher=True).log2_fold_change > 0).all()
    for marker in markers.itertuples():
        assert marker.feature == f"SYM{int(marker.gene[4:])}"
        logs = np.log2(1 + CPM.loc[marker.gene] * study.step.size / 1e6)
        inside = (study.labels == marker.cluster).to_numpy()
        assert marker.log2_fold_change == pytest.approx(logs[inside].mean() - logs[~inside].mean())


def test_a_saved_model_labels_a_cohort_that_shares_most_genes(study, tmp_path):
    study.save(path := tmp_path / "model.json")
    assert "S00" not in path.read_text()
    model, cohort = kmlib.load_model(path), counts(seed=1)
    some = cohort.sample(frac=0.7, random_state=0)
    by_symbol = cohort.set_axis(symbols()).rename_axis("gene")
    for table in COUNTS, some, some.T, some.rename(index="{}.4".format), by_symbol:
        assert list(model.predict(table)) == list(study.labels)
    with pytest.raises(ValueError, match="only .* of the model's 200 genes"):
        model.predict(cohort[:200])
    with pytest.raises(ValueError, match="fitted to read counts, but .* logarithms"):
        model.predict(np.log2(cohort + 1))

    saved = json.loads(path.read_text())
    saved["step"]["expression"]["means"].pop()
    path.write_text(json.dumps(saved))
    with pytest.raises(ValueError, match="damaged"):
        kmlib.load_model(path)


def test_a_model_of_logarithms_refuses_a_cohort_on_another_scale():
    logs = np.log2(CPM + 1)
    analysis = kmlib.analyse(logs, 3)
    assert list(analysis.predict(logs + 0.7)) == list(analysis.labels)
    assert analysis.predict(logs[["S05"]]).item() == analysis.labels["S05"]
    scores = logs.sub(logs.mean(axis=1), axis=0).div(logs.std(axis=1) + 0.01, axis=0)
    for cohort in scores, logs * np.log10(2):
        with pytest.raises(ValueError, match="another scale"):
            analysis.predict(cohort)


def test_a_poor_sample_is_an_outlier():
    spoilt = COUNTS.assign(S04=(COUNTS.S04 * np.exp(NOISE[:, 0])).round(), S07=COUNTS.S07 // 40)
    quality = kmlib.sample_quality(kmlib.analyse(spoilt, 3))
    assert quality.outlier["S04"]
    assert quality.shallow["S07"]
    assert not quality.outlier.drop(["S04", "S07"]).any()


def test_clusters_that_follow_a_batch_or_depth_are_noticed():
    sheet = pd.DataFrame({"seqBatch": GROUPS, "lane": np.arange(24) % 2, "site": GROUPS})
    analysis = kmlib.analyse(COUNTS, 3, samples=sheet.set_axis(COUNTS.columns))
    follows = kmlib.technical_effects(analysis).follows
    assert follows.filter(sheet.columns).to_dict() == {"seqBatch": "yes", "lane": "no"}
    assert follows["library_size"] == "no"
    assert kmlib.technical_effects(analysis, "site").share["site"] == pytest.approx(1)
    deeper = kmlib.analyse(COUNTS * 20**GROUPS, 3)
    assert kmlib.technical_effects(deeper).follows["library_size"] == "yes"


def test_the_heatmap_has_each_sample_under_its_cluster(study):
    ax = plots.heatmap(study, pd.Series(GROUPS, study.labels.index, name="$kind$"), 9)
    scores = ax.images[0].get_array()
    names = [label.get_text() for label in ax.get_yticklabels()]
    assert names == ["Cluster", "$kind$", *study.markers(3, only_higher=True).feature]
    assert list(scores.reshape(9, 3, 8).mean(axis=2).argmax(axis=1)) == [0, 0, 0, 1, 1, 1, 2, 2, 2]
    dots = plots.components(study, names[-1]).collections[0]
    assert sorted(dots.get_array()) == sorted(study.features[names[-1]])


@pytest.mark.parametrize(
    ("name", "sheet", "known", "least"),
    [
        ("yeast_htseq.tsv.gz", "yeast_samples.csv", "strain", 1),
        ("plate1_counts.csv.gz", "plate1_cells.csv.gz", "cell_line_demuxlet", 0.9),
        ("plate3_counts.csv.gz", "plate3_cells.csv.gz", "cell_line_demuxlet", 0.9),
        ("golub_intensities.csv.gz", None, "type", 0.8),
        ("SRP021193_counts.tsv.gz", "SRP021193_samples.tsv", "LibrarySelection", 1),
    ],
)
def test_real_studies(shared, name, sheet, known, least):
    folder = shared / "expression"
    data = kmlib.load(folder / name, samples=sheet and folder / sheet)
    analysis = kmlib.analyse(data, data.annotations[known].nunique())
    assert analysis.agreement(known) >= least
    if known == "LibrarySelection":
        assert kmlib.technical_effects(analysis).follows[known] == "yes"
    if name.startswith("plate3"):
        other = kmlib.load(folder / "plate1_counts.csv.gz", samples=folder / "plate1_cells.csv.gz")
        assert agreement(analysis.predict(other), other.annotations[known]) > 0.9
