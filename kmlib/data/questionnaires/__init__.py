"""The scales of the questionnaires among the named data sets: the scales files in this folder."""

from kmlib.io.scales import BUILT_IN, read_scales

__all__ = ["QUESTIONNAIRES", "read_scales"]

QUESTIONNAIRES = {path.stem: read_scales(path) for path in sorted(BUILT_IN.glob("*.toml"))}
