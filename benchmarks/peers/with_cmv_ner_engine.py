"""cmv-ner with --engine openvino."""

from timing import MODEL, PRECISION, serve

from cmvner.taggers.bert.engine import OpenVinoClassifier
from cmvner.taggers.bert.sources import open_model

source = open_model(MODEL)
classifier = OpenVinoClassifier(source, source.trained_task(), PRECISION)
serve(None, lambda token_ids: list(classifier.predict(token_ids)))
