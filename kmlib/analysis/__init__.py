"""From a table to an answer: the recipe, the model and what describes the clusters."""
