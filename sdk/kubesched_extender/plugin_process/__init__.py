"""The process that runs the plugin. It never imports `server`.

`main` takes jobs from the server one at a time, and `stages` runs the hooks that each job asks for.
"""
