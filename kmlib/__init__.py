"""Do, check and teach a k-means analysis.

Each name is imported when it is first used, so that `import kmlib` is instant.
"""

from importlib import import_module
from typing import Any

__version__ = "0.2.0"

_EXPORTS: dict[str, list[str]] = {
    "scaling": ["min_max_scale", "standard_scale"],
    "decomposition": ["pca"],
    "selection.choice": ["choose_k"],
    "selection.silhouette": ["silhouette", "silhouettes"],
    "selection.stability": ["stability"],
    "estimators.transformers": ["MinMaxScaler", "StandardScaler", "PCA"],
    "analysis.pipeline": ["Analysis", "analyse"],
    "explorer.panel": ["explore"],
    "_engine.distances": ["distances", "nearest"],
    "seeding": ["seed_centers"],
    "clustering": ["elbow", "kmeans", "lloyd_steps"],
    "minibatch": ["minibatch_kmeans", "minibatch_steps"],
    "exact": ["exact_1d", "lower_bound"],
    "_engine.result": ["Clustering", "ConvergenceWarning"],
    "analysis.comparison": ["compare"],
    "estimators.kmeans": ["KMeans", "MiniBatchKMeans"],
    "data.minima": ["proven_minima"],
    "selection.consensus": ["consensus"],
    "analysis.model": ["Model"],
    "analysis.model_file": ["load_model"],
    "analysis.recipe.rules": ["Recipe"],
    "explorer.sources": ["explored"],
    "analysis.expression_quality": ["sample_quality", "technical_effects"],
    "estimators.pickles": ["old_pickles"],
    "data": ["Dataset", "datasets", "load"],
    "analysis.recipe.preparation": ["Preparation", "prepare"],
    "_engine.threads": ["threads"],
}
_HOME = {name: module for module, names in _EXPORTS.items() for name in names}
__all__ = sorted(_HOME)


def __getattr__(name: str) -> Any:
    if name == "plots":
        return import_module("kmlib.plots")
    if name not in _HOME:
        raise AttributeError(f"module 'kmlib' has no attribute {name!r}")
    try:
        return getattr(import_module(f"kmlib.{_HOME[name]}"), name)
    except RuntimeError as error:  # scikit-learn cannot be imported while Python shuts down.
        if import_module("threading").main_thread().is_alive():
            raise
        late = f"kmlib.{name} cannot be imported once the main thread has ended"
        raise RuntimeError(f"{late}: import it before starting the thread.") from error


def __dir__() -> list[str]:
    return [*__all__, "plots"]
