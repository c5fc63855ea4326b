"""A regression gate for any asv project: is HEAD slower, less accurate or hungrier than BASE?

`compare` holds the procedure, `verdicts` the rules, `builds` everything that touches asv, and
`output` the terminal table, Markdown and JSON.
"""
