"""Where released names have gone, as "module:name"."""

MOVED = {
    "cmvner.corpus.counts:Counts": "cmvner.corpus.counts:CorpusSize",
    "cmvner.corpus.counts:thesis_match": "cmvner.experiments.published:thesis_match",
}
