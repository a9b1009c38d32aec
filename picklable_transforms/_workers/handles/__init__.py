"""Open files and other handles: how to recognise one, reopen it in a worker, and what to advise.

The codemod reads this table too, so a module here imports a package only when its row is used.
"""
