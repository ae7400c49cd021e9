"""The part of the build that runs inside componentize-py. Standard library and SDK only."""
