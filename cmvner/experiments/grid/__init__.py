"""A search over hyperparameters on development data, and the test runs of the best.

`plan` says which runs there are, `arms` makes a plan from flags, `runs` starts runs and tells
how they stand, and `slurm` hands them to a cluster. `price` tells what they will cost, from what
`workload` counts in the corpora with the models that `models` finds on this machine.
"""
