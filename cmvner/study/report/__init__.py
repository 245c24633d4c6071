"""From a folder of results to the thesis's tables and figures.

`runs` and `rows` read the files. `roles` tells development data from test data, `thesis` recognises
the thesis's models and corpora, and `systems` finds the repetitions. `frame` joins all that into
one data frame, which `tables`, `gains`, `plots` and `history` summarise. `write` puts the report
together, in `formats`.
"""
