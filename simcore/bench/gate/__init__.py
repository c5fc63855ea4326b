"""A regression gate for any asv project: is HEAD slower, less accurate or hungrier than BASE?

`compare` holds the procedure, `verdicts` the rules, `project` and `builds` what touches asv, and
`output` the terminal table, Markdown and JSON. Nothing here imports numpy: the gate can be
installed alone.
"""
