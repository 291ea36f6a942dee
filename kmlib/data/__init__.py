"""Named data sets and users' files, as features and annotations."""

from kmlib.data.catalog import datasets
from kmlib.data.loading import as_dataset, load
from kmlib.data.questionnaires import QUESTIONNAIRES
from kmlib.io.dataset import Dataset

__all__ = ["QUESTIONNAIRES", "Dataset", "as_dataset", "datasets", "load"]
