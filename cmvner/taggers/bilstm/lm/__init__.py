"""Character language models (Akbik et al. 2018): their files, their network and its training.

Only `network` and `training` import TensorFlow.
"""
