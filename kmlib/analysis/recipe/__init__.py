"""The recipe: `rules` is the value, `proposal` suggests one, and `preparation` carries it out."""
