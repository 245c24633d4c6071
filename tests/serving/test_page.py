"""The page of `ner.py serve`, in headless Chromium."""

import re
from urllib.parse import urlsplit

import pytest
from rule_tagger import RuleTagger, SlowTagger, serving

from cmvner.corpus.text import MAX_WORD_CHARACTERS
from cmvner.serving import jobs
from cmvner.serving.app import MAX_REQUEST_BYTES
from cmvner.taggers.tagger import Prediction

playwright = pytest.importorskip("playwright.sync_api", reason="install the test extra")
pytestmark = pytest.mark.slow
expect = playwright.expect
expect.set_options(timeout=60_000)

PASTE = "(box, text) => { box.value = text; box.dispatchEvent(new Event('input')); }"
FILL_STORAGE = """room => {
    sessionStorage.room = "x".repeat(room);
    for (let size = 2 ** 22; size >= 1; size /= 2) {
        try { sessionStorage[size] = "x".repeat(size); } catch {}
    }
    delete sessionStorage.room;
}"""
IS_ON_TOP = """word => {
    const { x, y, width, height } = word.getBoundingClientRect();
    return document.elementFromPoint(x + width / 2, y + height / 2) === word;
}"""


@pytest.fixture(scope="module")
def tab(browser):
    tab = browser.new_page()
    tab.set_default_timeout(120_000)
    tab.clock.install()  # It runs as usual, but a test can skip the wait for the next health check.
    return tab


@pytest.fixture(scope="module")
def url():
    with serving(RuleTagger()) as url:
        yield url


@pytest.fixture
def page(tab, url):
    tab.goto(url)
    yield tab
    tab.evaluate("sessionStorage.clear()")


@pytest.fixture
def slow(page):
    tagger = SlowTagger()
    with serving(tagger) as url:
        page.goto(url)
        yield tagger


def press(page, name):
    page.get_by_role("button", name=name).click()


def start(page, text):
    page.get_by_label("Text").fill(text)
    press(page, "Find entities")


def submit(page, text):
    start(page, text)
    expect(page.get_by_role("progressbar")).to_be_hidden()


def check_health(page):
    page.clock.fast_forward(3000)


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


def test_a_long_result_is_drawn_in_blocks_that_lose_nothing(page):
    text = "so " * 499 + "Ada\nLovelace left\n\n" + "so " * 2100 + "Jordan\n"
    submit(page, text)
    assert page.text_content("#result") == text
    assert page.locator("#result > div").count() == 3
    assert marked(page) == [["Ada\nLovelace", "PER"], ["Jordan", "PER"]]
    press(page, "Next change")
    expect(page.locator("#result .changed")).to_be_in_viewport()
    expect(page.locator("#votes")).to_be_in_viewport()


def test_markup_in_the_text_stays_text(page):
    text = '<b>Ada</b> &amp; <img src="x"> </div><script>document.title = 1</script> {{ 1 + 1 }}'
    submit(page, text)
    assert page.text_content("#result") == text
    assert page.locator("#result > div :not(span, mark)").count() == 0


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


def test_the_example_can_be_undone_even_after_a_reload(page):
    box, undo = page.get_by_label("Text"), page.get_by_role("button", name="Restore my text")
    box.fill("My own\nwords")
    expect(undo).to_be_hidden()
    press(page, "Use an example")
    expect(page.locator("mark").first).to_have_text("Jordan")
    page.keyboard.press("ControlOrMeta+z")
    expect(box).to_have_value("My own\nwords")
    expect(undo).to_be_hidden()

    press(page, "Use an example")
    press(page, "Use an example")
    page.reload()
    undo.click()
    expect(box).to_have_value("My own\nwords")
    page.reload()
    expect(box).to_have_value("My own\nwords")
    expect(undo).to_be_hidden()


def test_the_typed_text_comes_back_before_an_edited_example(page):
    box = page.get_by_label("Text")
    box.fill("mine")
    press(page, "Use an example")
    box.fill(edited := box.input_value() + "!")
    press(page, "Use an example")
    for text in ("mine", edited):
        press(page, "Restore my text")
        expect(box).to_have_value(text)


def test_undoing_the_example_keeps_what_was_typed_since(page):
    page.get_by_label("Text").fill("first")
    press(page, "Use an example")
    page.get_by_label("Text").fill("second")
    for text in ("first", "second"):
        press(page, "Restore my text")
        expect(page.get_by_label("Text")).to_have_value(text)


def test_in_a_full_storage_replaced_texts_give_way_to_the_current_one(page):
    box, warning = page.get_by_label("Text"), page.locator("#unsaved")
    page.evaluate(FILL_STORAGE, 2000)
    for text in ("a" * 600, "b" * 600):
        box.fill(text)
        press(page, "Use an example")
    expect(warning).to_be_empty()
    box.fill("c" * 1000)
    expect(warning).to_contain_text("An earlier text is not saved")
    page.reload()
    expect(box).to_have_value("c" * 1000)
    box.fill("")
    press(page, "Restore my text")
    expect(box).to_have_value("b" * 600)
    expect(page.get_by_role("button", name="Restore my text")).to_be_hidden()


def test_a_text_that_cannot_be_saved_is_warned_of_and_no_older_one_comes_back(page):
    box, warning = page.get_by_label("Text"), page.locator("#unsaved")
    page.evaluate(FILL_STORAGE, 100)
    for text, message in (("long " * 50, "This text is not saved"), ("short", "^$")) * 2:
        box.fill(text)
        expect(warning).to_have_text(re.compile(message))
    box.fill("long " * 50)
    page.route("**/health", lambda route: route.fulfill(json={"model": "new"}))
    check_health(page)
    expect(page.get_by_role("alert")).to_contain_text("now has another model")
    page.unroute("**/health")
    expect(box).to_have_value("long " * 50)
    page.reload()
    expect(box).to_have_value("")


@pytest.mark.parametrize("text", ["", " \n\u00a0", "\x85"])
def test_an_empty_box_is_an_error_until_something_is_typed(page, text):
    submit(page, text)
    expect(page.locator("#status.error")).to_contain_text("there is no text")
    page.get_by_label("Text").fill("A")
    expect(page.get_by_role("status")).to_be_empty()


def test_a_long_text_gets_a_warning_progress_and_a_way_to_cancel(page, slow):
    page.get_by_label("Text").fill("slow" + " " * 10_000)
    expect(page.locator("#length")).to_contain_text("may take minutes")
    press(page, "Find entities")
    expect(page.get_by_role("progressbar", name="CMV (1 of 3): 50%")).to_be_visible()
    press(page, "Cancel")
    expect(page.get_by_role("status")).to_have_text("Not tagged: you cancelled.")
    expect(page.get_by_role("button", name="Find entities")).to_be_focused()
    assert slow.stopped.get(timeout=60) == "CMV"


def test_further_clicks_start_nothing_and_a_new_text_stops_the_old(page, slow):
    start(page, "slow Ada")
    assert slow.started.get(timeout=60) == "CMV"
    page.get_by_role("button", name="Find entities").click(click_count=10)
    submit(page, "Oslo")
    assert slow.stopped.get(timeout=60) == "CMV"
    assert slow.started.empty()
    assert marked(page) == [["Oslo", "LOC"]]
    expect(page.locator("#length")).to_be_empty()


def test_a_later_answer_leaves_the_keyboard_on_its_word(page, slow):
    slow.held = ["Single"]
    start(page, "Ada slow Jordan")
    word = page.locator("#result").get_by_text("Jordan")
    word.click()
    slow.go.set()
    expect(word).to_contain_class("changed")
    expect(word).to_be_focused()


def test_a_full_queue_is_explained_and_a_waiting_text_says_so(page, slow, monkeypatch):
    monkeypatch.setattr(jobs, "MAX_WORKING", 1)
    monkeypatch.setattr(jobs, "MAX_WAITING", 0)
    page.evaluate("void fetch('?text=slow')")
    slow.started.get(timeout=60)
    submit(page, "Oslo")
    expect(page.get_by_role("status")).to_contain_text("the server is busy")
    monkeypatch.setattr(jobs, "MAX_WAITING", 1)
    press(page, "Find entities")
    expect(page.get_by_role("progressbar", name="Waiting for other requests")).to_be_visible()
    slow.go.set()
    expect(page.locator("mark")).to_have_text(["Oslo"])


def test_a_server_that_stops_after_the_first_answer_is_missed_and_then_resumed(page):
    tagger, status = SlowTagger(held=["Single"]), page.get_by_role("status")
    with serving(tagger) as url:
        page.goto(url)
        start(page, "Ada slow Jordan")
        tagger.started.get(timeout=60)
    expect(page.get_by_role("alert")).to_contain_text("The server does not answer")
    expect(status).to_contain_text("No result for Single and First: the server did not answer")
    assert marked(page) == [["Ada", "PER"], ["Jordan", "PER"]]
    page.get_by_role("radio", name="Single").check()
    expect(status).to_have_text("Not tagged: the server did not answer.")

    with serving(SlowTagger(held=[]), urlsplit(url).port):
        check_health(page)
        expect(status).to_have_text("2 entities in 3 words.")
        expect(page.get_by_role("alert")).to_be_hidden()
        assert marked(page) == [["Ada", "PER"], ["Jordan", "LOC"]]


def test_a_text_that_brings_the_server_down_is_resent_only_once(page):
    sent = []
    page.route("**/tag", lambda route: (sent.append(route), route.abort()), times=2)
    submit(page, "Ada")
    check_health(page)
    expect(page.get_by_role("status")).to_contain_text("stopped twice on this text")
    assert len(sent) == 2
    press(page, "Find entities")
    expect(page.locator("mark")).to_have_text(["Ada"])


def test_the_page_names_its_model_and_notices_another_in_its_place(page):
    with serving(RuleTagger(), name="<b>old</b> & worn") as url:
        page.goto(url)
        expect(page.locator("header")).to_contain_text("Model: <b>old</b> & worn")
        submit(page, "Ada")
    check_health(page)
    expect(page.get_by_role("alert")).to_be_visible()
    with serving(RuleTagger(), urlsplit(url).port, name="new"):
        check_health(page)
        expect(page.locator("header")).to_contain_text("Model: new")
        expect(page.get_by_label("Text")).to_have_value("Ada")


def test_what_context_changed_is_marked_counted_and_reached(page):
    status = page.get_by_role("status")
    submit(page, "Ada met Jordan in Oslo. Jordan left.")
    expect(status).to_have_text("4 entities in 9 words. Context changed 2 words.")
    changed = page.locator("#result .changed")
    expect(changed).to_have_text(["Jordan", "Jordan"])
    expect(changed.first).to_have_attribute("title", "Jordan: context changed B-LOC to B-PER")
    for index in (0, 1, 0):
        press(page, "Next change")
        expect(changed.nth(index)).to_contain_class("selected")

    page.get_by_role("radio", name="First").check()
    expect(status).to_contain_text("Context changed nothing.")
    expect(changed).to_have_count(0)
    page.get_by_role("radio", name="Single").check()
    expect(status).to_have_text("4 entities in 9 words.")


@pytest.mark.parametrize(("width", "height"), [(1280, 720), (320, 568)])
def test_next_change_stays_under_the_pointer_and_keeps_the_focus(browser, url, width, height):
    with browser.new_context(viewport={"width": width, "height": height}) as context:
        page = context.new_page()
        page.goto(url)
        submit(page, ("Ada met Jordan.\n" + "and so on\n" * 30) * 3)
        button = page.get_by_role("button", name="Next change")
        place = button.bounding_box()
        for index in (0, 1, 2, 0):
            if index == 2:
                page.keyboard.press("Enter")
            else:
                page.mouse.click(place["x"] + 10, place["y"] + 10)
            word = page.locator("#result .changed").nth(index)
            expect(word).to_contain_class("selected")
            assert word.evaluate(IS_ON_TOP) and button.bounding_box() == place
            expect(button).to_be_focused()


@pytest.mark.parametrize("first", [0, 1])
def test_each_paragraph_runs_in_its_own_direction(page, first):
    paragraphs = {"Ada left שלום today": False, "היא פגשה Ada ליד Oslo אתמול": True}
    paragraphs = sorted(paragraphs.items(), reverse=bool(first))
    submit(page, "\n".join(text for text, _ in paragraphs))
    lefts = page.eval_on_selector_all(".word", "all => all.map(w => w.getBoundingClientRect().x)")
    for text, right_to_left in paragraphs:
        own = [lefts.pop(0) for _ in text.split()]
        assert own == sorted(own, reverse=right_to_left)


@pytest.mark.parametrize("status", [502, 503])
def test_a_proxy_that_has_lost_the_server_is_waited_for(page, status):
    page.route("**/health", lambda route: route.fulfill(status=status))
    page.route("**/tag", lambda route: route.fulfill(status=status, body="<h1>Gone</h1>"), times=1)
    submit(page, "Ada")
    expect(page.get_by_role("alert")).to_contain_text("The server does not answer")
    page.unroute("**/health")
    check_health(page)
    expect(page.locator("mark")).to_have_text(["Ada"])
    expect(page.get_by_role("alert")).to_be_hidden()


def test_a_refused_text_is_explained_by_its_line(page):
    page.get_by_label("Text").evaluate(PASTE, "Ada\n" + "x" * (MAX_WORD_CHARACTERS + 1))
    press(page, "Find entities")
    expect(page.get_by_role("status")).to_contain_text("Not tagged: in line 2, a word is longer")


@pytest.mark.parametrize(
    ("method", "reason"),
    [("CMV", "a tie with B-LOC. A tie goes to the tag that"), ("CMVP", "summed probability")],
)
def test_a_tie_is_explained(page, method, reason):
    tagger = RuleTagger()
    tagger.methods = [method]
    tagger.predict = lambda *_: Prediction("B-PER", 0.5, {"B-PER": 2, "B-LOC": 2, "O": 1})
    with serving(tagger) as url:
        page.goto(url)
        submit(page, "Jordan")
        page.locator(".word").click()
        expect(page.locator("#verdict")).to_contain_text(reason)


def test_a_result_is_outdated_while_the_text_differs(page):
    submit(page, "Ada")
    page.get_by_label("Text").fill("Ada left")
    expect(page.locator("#outdated")).to_contain_text("Outdated")
    expect(page.locator("#result")).to_contain_class("outdated")
    page.get_by_label("Text").fill("Ada")
    expect(page.locator("#outdated")).to_be_empty()


@pytest.mark.parametrize(("width", "height"), [(320, 568), (390, 844), (844, 390)])
def test_on_a_phone_a_tapped_word_and_its_votes_are_both_in_view(browser, url, width, height):
    size = {"width": width, "height": height}
    with browser.new_context(viewport=size, is_mobile=True, has_touch=True) as phone:
        page = phone.new_page()
        page.goto(url)
        submit(page, "Ada met Jordan. " * 60)
        for index in (0, 122, 239):
            word = page.locator(".word").nth(index)
            word.evaluate("word => word.scrollIntoView({block: 'end'})")
            word.tap()
            expect(page.locator("#votes")).to_be_in_viewport(ratio=1)
            assert word.evaluate(IS_ON_TOP)
            if width < height:
                press(page, "Close")
                expect(page.locator("#votes")).to_be_hidden()
        assert page.evaluate("document.documentElement.scrollWidth") == width


def test_a_text_past_the_limit_is_not_sent_and_clears_the_old_result(page):
    submit(page, "Ada")
    page.get_by_label("Text").evaluate(PASTE, "\u3000" * (MAX_REQUEST_BYTES // 3) + "word")
    expect(page.locator("#length")).to_contain_text("too long")
    press(page, "Find entities")
    expect(page.get_by_role("status")).to_contain_text("the text is larger than the limit")
    expect(page.get_by_role("status")).not_to_contain_text("`")
    assert marked(page) == []


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        ({"status": 400, "json": {"error": "use `this`"}}, "use this"),
        ({"status": 504, "body": "<h1>A proxy's page</h1>"}, "the server answered 504"),
    ],
)
def test_a_refusal_is_shown(page, answer, message):
    page.route("**/tag", lambda route: route.fulfill(**answer), times=1)
    submit(page, "Ada")
    expect(page.get_by_role("status")).to_have_text(f"Not tagged: {message}.")


def test_the_page_loads_only_its_own_files_and_without_errors(browser, url):
    tab, requests, errors = browser.new_page(), [], []
    tab.on("request", lambda request: requests.append(request.url))
    tab.on("console", lambda message: errors.append(message.text))
    tab.on("pageerror", lambda error: errors.append(error))
    tab.goto(url)
    tab.get_by_role("button", name="Use an example").click()
    expect(tab.locator("mark").first).to_have_text("Jordan")
    assert {request.startswith(url) for request in requests} == {True}
    assert errors == []
    assert tab.evaluate("fetch('page/__init__.py').then(answer => answer.status)") == 404
    tab.close()


def test_all_of_berts_methods_fit_on_a_phone(browser):
    tagger = RuleTagger()
    tagger.methods = ["CMVV", *tagger.methods]
    with serving(tagger) as url, browser.new_page(viewport={"width": 320, "height": 568}) as page:
        page.goto(url)
        expect(page.locator("#methods label")).to_have_text(["Single", "First", "CMV", "CMVV"])
        expect(page.get_by_role("radio", name="CMVV")).to_be_checked()
        card, last = (page.locator(s).last.bounding_box() for s in ("section", "#methods label"))
        assert last["x"] + last["width"] < card["x"] + card["width"]


def test_only_the_taggers_own_methods_are_offered(page):
    expect(page.locator("#methods label")).to_have_text(["Single", "First", "CMV"])
    tagger = RuleTagger()
    tagger.methods = ["AP"]
    with serving(tagger) as url:
        page.goto(url)
        expect(page.locator("#methods label")).to_have_text(["AP"])
        submit(page, "Oslo")
    assert marked(page) == [["Oslo", "LOC"]]
