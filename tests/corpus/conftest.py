import pytest

from cmvner.corpus.reading import ReadOptions, read_corpus


@pytest.fixture
def read(tmp_path):
    """A file's corpus as `word/tag word/tag | next sentence`. `read.notes` is its description."""

    def read_text(text, **options):
        if isinstance(text, str):
            (tmp_path / "file").write_bytes(text.encode())
        corpus = read_corpus(
            tmp_path / "file" if isinstance(text, str) else text, ReadOptions(**options)
        )
        read_text.notes = corpus.description
        sentences = zip(corpus.words, corpus.tags, strict=True)
        return " | ".join(" ".join(map("{}/{}".format, *sentence)) for sentence in sentences)

    return read_text
