"""The page of `ner.py serve`, in headless Chromium."""

import pytest
from rule_tagger import RuleTagger, serving

from cmvner.serving.requests import MAX_REQUEST_BYTES

playwright = pytest.importorskip("playwright.sync_api", reason="install the test extra")
expect = playwright.expect
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def tab(browser):
    return browser.new_page()


@pytest.fixture(scope="module")
def url():
    with serving(RuleTagger()) as url:
        yield url


@pytest.fixture
def page(tab, url):
    tab.goto(url)
    return tab


def submit(page, text):
    page.get_by_label("Text").fill(text)
    page.get_by_role("button", name="Find entities").click()
    expect(page.get_by_role("status")).not_to_have_text("Tagging…")


def marked(page):
    return page.eval_on_selector_all("mark", "all => all.map(m => [m.textContent, m.dataset.type])")


def test_entities_are_marked_by_type_even_after_emoji(page):
    text = "😀𝔸 Ada\nLovelace, Tomás 🎉 Oslo Oslo.\n\n  The end. "
    submit(page, text)
    assert page.text_content("#result") == text
    assert marked(page) == [["Ada\nLovelace", "PER"], ["Tomás", "PER"], *[["Oslo", "LOC"]] * 2]
    colours = page.eval_on_selector_all(
        "mark", "all => all.map(m => getComputedStyle(m).backgroundColor)"
    )
    assert colours[0] == colours[1] != colours[2]


def test_markup_in_the_text_stays_text(page):
    text = '<b>Ada</b> &amp; <img src="x"> </div><script>document.title = 1</script> {{ 1 + 1 }}'
    submit(page, text)
    assert page.text_content("#result") == text
    assert page.locator("#result :not(span, mark)").count() == 0


def test_a_click_shows_the_votes_and_they_follow_the_method(page):
    submit(page, "Ada left. Jordan came.")
    page.locator("#result").get_by_text("Jordan").click()
    expect(page.locator("#verdict")).to_have_text("B-PER got 3 of 4 votes.")
    expect(page.locator("#votes tr")).to_have_text(["B-PER3", "B-LOC1"])
    expect(page.locator("#comparison .chip")).to_have_text(["B-LOC", "B-LOC", "B-PER"])

    page.get_by_role("radio", name="Single").check()
    expect(page.locator("#verdict")).to_have_text("B-LOC got 1 of 1 vote.")
    assert marked(page) == [["Ada", "PER"], ["Jordan", "LOC"]]


def test_the_keyboard_reaches_every_word(page):
    submit(page, "Ada left Oslo")
    page.get_by_role("radio", name="CMV").focus()
    for key, word in [("Tab", "Ada"), ("ArrowRight", "left"), ("End", "Oslo"), ("Home", "Ada")]:
        page.keyboard.press(key)
        expect(page.locator("#word")).to_have_text(word)


def test_a_late_answer_does_not_replace_a_newer_one(page):
    held = []
    page.route("**/tag", lambda route: held.append(route), times=1)
    page.get_by_label("Text").fill("Ada")
    with page.expect_request("**/tag"):
        page.get_by_role("button", name="Find entities").click()
    submit(page, "Oslo")
    with page.expect_request_finished(lambda request: "Ada" in request.post_data):
        held[0].continue_()
    page.get_by_role("radio", name="First").check()
    expect(page.locator("mark")).to_have_text(["Oslo"])


def test_a_refusal_is_shown_and_clears_the_old_result(page):
    submit(page, "Ada")
    submit(page, "word" + " " * MAX_REQUEST_BYTES)
    expect(page.get_by_role("status")).to_contain_text("larger than the limit")
    assert marked(page) == []


def test_the_page_loads_only_its_own_files_and_without_errors(tab, url):
    requests, errors = [], []
    tab.on("request", lambda request: requests.append(request.url))
    tab.on("console", lambda message: errors.append(message.text))
    tab.on("pageerror", lambda error: errors.append(error))
    tab.goto(url)
    tab.get_by_role("button", name="Use an example").click()
    expect(tab.locator("mark").first).to_have_text("Jordan")
    assert {request.removeprefix(url) for request in requests} == {
        *("", "page/style.css", "page/script.js", "tag")
    }
    assert errors == []


def test_only_the_taggers_own_methods_are_offered(page):
    expect(page.locator("#methods label")).to_have_text(["Single", "First", "CMV"])
    tagger = RuleTagger()
    tagger.methods = ["AP"]
    with serving(tagger) as url:
        page.goto(url)
        expect(page.locator("#methods label")).to_have_text(["AP"])
        submit(page, "Oslo")
    assert marked(page) == [["Oslo", "LOC"]]
