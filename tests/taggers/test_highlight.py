import pickle
from xml.etree import ElementTree

from rule_tagger import RuleTagger

from cmvner.taggers.highlight import CHARACTERS_SHOWN, TEXTS_SHOWN, Entities
from cmvner.taggers.tagger import Entity


def shown(result):
    return ElementTree.fromstring(f"<cell>{result._repr_html_().replace('<hr>', '')}</cell>")


def test_entities_are_marked_and_all_text_stays_text():
    text = "<i>{0} & <a> $x$"
    cell = shown(Entities([Entity("<T>", "<a>", 9, 12, 0.5, 1.0)], text))
    assert [element.tag for element in cell.iter()] == ["cell", "div", "mark", "b"]
    assert "".join(cell.itertext()) == "<i>{0} & <a> <T> $x$"


def test_the_result_is_still_a_list():
    found = RuleTagger().tag("Ada left.")
    assert found == [Entity("PER", "Ada", 0, 3, 0.9, 1.0)]
    assert repr(found) == repr(list(found))
    assert pickle.loads(pickle.dumps(found))._repr_html_() == found._repr_html_()


def test_much_text_is_shown_in_part():
    cell = shown(RuleTagger().tag_many(["Ada left Oslo."] * (TEXTS_SHOWN + 2)))
    assert [mark.text for mark in cell.iter("mark")] == ["Ada ", "Oslo "] * TEXTS_SHOWN
    assert cell.find("p/i").text == "texts not shown: 2"
    cell = shown(RuleTagger().tag(" " * CHARACTERS_SHOWN + "Ada"))
    assert cell.find("div/mark") is None
    assert cell.find("p/i").text == "characters not shown: 3"
