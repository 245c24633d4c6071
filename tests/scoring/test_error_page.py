"""The page of `ner.py errors --html`, in headless Chromium."""

import json
import re

import pytest

from cmvner.scoring.error_analysis import CHANGES, OUTCOMES

playwright = pytest.importorskip("playwright.sync_api", reason="install the test extra")
pytestmark = pytest.mark.slow

ROWS = ["Ada B-PER B-PER", "left O B-ORG", "Jordan B-LOC B-PER", "for O O", "Oslo B-LOC O"]
OTHER = ["Ada B-PER O", "left O O", "Jordan B-LOC B-LOC", "for O B-MISC", "Oslo B-LOC O"]


@pytest.fixture(scope="module")
def tab(browser):
    return browser.new_page(viewport={"width": 360, "height": 740}, offline=True)


@pytest.fixture
def show(tab, cli, tmp_path):
    """Open the page of one system's rows, or of two. It must load nothing else, and never fail."""
    page, requests, failures = tmp_path / "page.html", [], []
    tab.on("request", lambda request: requests.append(request.url))
    tab.on("pageerror", lambda error: failures.append(error))

    def open_page(*systems):
        arguments = []
        for flag, rows in zip(([], ["--against"]), systems, strict=False):
            path = tmp_path / f"<i>{len(arguments)}.tsv"
            path.write_text("\n".join(rows).replace(" ", "\t") + "\n", encoding="utf-8")
            arguments += [*flag, path]
        assert cli("errors", *arguments, "--html", page).status == 0
        tab.goto(page.as_uri())
        return tab

    yield open_page
    assert (set(requests), failures) == ({page.as_uri()}, [])


def listed(page):
    return page.locator("#list b").all_text_contents()


def marked(page):
    return page.locator("#text mark").all_text_contents()


def test_filters_by_kind_type_and_name(show):
    page = show(ROWS)
    assert listed(page) == ["left", "Jordan", "Oslo"]
    assert page.is_hidden("#change")
    page.select_option("#type", "LOC")
    assert listed(page) == ["Jordan", "Oslo"]
    page.select_option("#type", "PER")
    assert listed(page) == []
    page.select_option("#kind", "correct")
    assert listed(page) == ["Ada"]
    assert page.text_content("#kind :checked") == "correct (1)"
    page.fill("#name", "x")
    assert listed(page) == marked(page) == []


def test_filters_by_change(show):
    page = show(ROWS, OTHER)
    assert page.text_content("#change [value=fixed]") == "fixed (1)"
    changes = {"fixed": "Ada", "broken": "Jordan", "spurious_added": "left"}
    for change, name in (changes | {"spurious_removed": "for"}).items():
        page.select_option("#change", change)
        assert listed(page) == marked(page) == [name]
    labels = page.eval_on_selector_all(".bar.other[data-label]", "b => b.map(e => e.dataset.label)")
    assert labels == ["LOC", "MISC"]


def test_choosing_a_change_keeps_the_kind(show):
    page = show(ROWS, OTHER)
    page.select_option("#change", "fixed")
    assert (page.input_value("#kind"), listed(page)) == ("errors", ["Ada"])
    page.select_option("#kind", "wrong_type")
    assert page.text_content("#change [value=fixed]") == "fixed (0)"
    page.select_option("#change", "broken")
    assert (page.input_value("#kind"), listed(page)) == ("wrong_type", ["Jordan"])


def test_a_reload_keeps_the_filters_that_the_page_still_offers(show):
    page = show(ROWS, OTHER)
    chosen = {"#kind": "wrong_type", "#type": "LOC", "#change": "broken"}
    for control, value in chosen.items():
        page.select_option(control, value)
    page.fill("#name", "jor")
    page.reload()
    assert [*map(page.input_value, (*chosen, "#name"))] == [*chosen.values(), "jor"]
    assert listed(page) == ["Jordan"]
    assert listed(show(["Jordan B-ORG B-PER", "Ada B-ORG B-PER"])) == ["Jordan"]


def test_the_filters_count_as_the_tables_do(show, cli, tmp_path):
    page = show([*ROWS, "Kim B-PER B-PER"], [*OTHER, "Kim B-PER B-LOC"])
    files = sorted(tmp_path.glob("*.tsv"))
    summary = json.loads(cli("errors", files[0], "--against", files[1], "--json").out)

    def counts(name):
        texts = page.locator(f"#{name} option").all_text_contents()
        pairs = (re.fullmatch(r"(.*) \((\d+)\)", text).groups() for text in texts)
        return {label.replace(" ", "_"): int(count) for label, count in pairs}

    assert counts("change") == {"any": 3} | {change: summary[change] for change in CHANGES}
    page.select_option("#kind", "")
    assert counts("type") == {"any": 5, "LOC": 2, "MISC": 0, "ORG": 1, "PER": 2}
    for name, figures in {"": summary, **summary["by_type"]}.items():
        page.select_option("#type", name)
        kinds = {kind: figures[kind] for kind in OUTCOMES}
        total = sum(kinds.values())
        assert counts("kind") == kinds | {"any": total, "all_errors": total - kinds["correct"]}


def test_an_error_is_shown_in_its_own_document(show):
    page = show(["-DOCSTART- O O", "", *ROWS, "", "-DOCSTART- O O", "", "Kim B-PER O", "ran O O"])
    page.locator("#list button").last.click()
    assert page.text_content("#place") == "Document 2 of 2, line 11"
    assert page.text_content("#text").split() == ["-DOCSTART-", "Kim", "ran"]
    page.get_by_role("button", name="Previous").click()
    assert marked(page) == ["Oslo"]


def test_markup_stays_text_and_a_long_word_fits_a_phone(show):
    words = ["</script><i>a", "<!--<script>", "&amp;", "$data", "\\u003c", "😀", "x" * 200]
    page = show([f"{word} B-<i>X O" for word in words])
    assert listed(page) == page.text_content("#text").split() == words
    page.click("summary")
    assert page.locator("i").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert page.eval_on_selector("#pane", "pane => pane.scrollWidth <= pane.clientWidth")


@pytest.mark.parametrize("sentence_break", [[], [""]], ids=["one sentence", "sentences"])
def test_a_long_document_is_drawn_in_parts(show, sentence_break):
    rows = [f"w{n} B-PER O" if n % 25 == 0 else f"w{n} O O" for n in range(3000)]
    page = show([r for n in range(0, 3000, 50) for r in rows[n : n + 50] + sentence_break])
    assert len(listed(page)) == 100
    page.locator("#list button").last.click()
    page.click("#next")
    assert (len(listed(page)), marked(page)) == (120, ["w2500"])
    assert len(page.text_content("#text").split()) < 2500
    for button in ("#earlier", "#later"):
        while page.is_visible(button):
            page.click(button)
    assert page.text_content("#text").split() == [f"w{n}" for n in range(3000)]
