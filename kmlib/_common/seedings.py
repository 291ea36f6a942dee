"""The seedings' names. This file imports nothing, so that the command's help is instant."""

NAMES = ("random", "k-means++", "greedy-k-means++", "mcmc", "afk-mc2", "k-means||")
RANDOM, PLUS_PLUS, GREEDY, MCMC, AFK_MC2, PARALLEL = NAMES
DEFAULT = GREEDY
