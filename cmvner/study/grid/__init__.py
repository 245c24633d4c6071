"""A search over hyperparameters on development data, and the test runs of the best.

`plan` says which runs there are, `arms` makes a plan from flags, and `inputs` checks the files
that they read. `runs` starts runs and tells how they stand, and `slurm` hands them to a cluster,
with the request that `gpus` makes. `price` tells what they will cost, from what `workload` counts
in the corpora.
"""
