"""The values of options, for the command to list without importing the library."""

SCALES = ("auto", "minmax", "standard", "log", "expression", "cosine", "correlation", "none")
