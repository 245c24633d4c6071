"""The feature tagger of Agerri and Rigau (2016): an averaged perceptron over word clusters."""
