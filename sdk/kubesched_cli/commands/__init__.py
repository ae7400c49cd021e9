"""One module for each subcommand, named after it.

A module's docstring is its help. It defines `configure(parser)` and `run(args) -> int`, and
imports anything heavy inside `run`, so that every other command starts quickly.
"""
