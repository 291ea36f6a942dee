"""The checks for lesson 5."""
