# Programs for the installed package, which would run if they were imported for their doctests.
collect_ignore = ["smoke.py"]
