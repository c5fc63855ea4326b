"""The commits at which any asv project's cases got worse, from its stored results.

`series` reads each case along the branch, `load` judges times against control cases, `steps` fits
levels to one series, `changes` groups them by commit, and `confirm` settles one with the gate.
"""
