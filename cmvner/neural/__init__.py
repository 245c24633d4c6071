"""The BERT network and its training: the only package that imports TensorFlow."""
