"""How many groups there are, and how sure that is."""
