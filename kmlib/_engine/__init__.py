"""Private: what makes the mathematics fast. Nothing else imports numba."""
