"""How large an input file may be. docs/input.md states the same numbers."""

MAX_FILE_BYTES = 512 << 20
MAX_DEPTH = 100
# The text that a file's YAML aliases stand for, in all.
MAX_ALIAS_CHARACTERS = 64 << 20

TOO_DEEP = f"lists and mappings are nested more than {MAX_DEPTH} deep, which is the limit"
