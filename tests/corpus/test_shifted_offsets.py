"""Offsets that are plainly wrong are refused, and right ones inside words are read."""

import json
import re
from unicodedata import normalize

import pytest

from cmvner.errors import InputError


def export(*marked, starts=0, ends=0):
    """Records whose entities are the parts in brackets, with their offsets moved."""
    records = []
    for text in marked:
        found = enumerate(re.finditer(r"\[.*?\]", text, re.DOTALL))
        label = [[m.start() - 2 * n + starts, m.end() - 2 * n - 2 + ends, "X"] for n, m in found]
        records.append(json.dumps({"text": re.sub(r"[][]", "", text), "label": label}) + "\n")
    return "".join(records)


NAMES = [
    "So [Mira Holt] joined [Norvik] today.",
    "They flew to [Tartu] from [Oslo] today.",
    "Вчера [Анна Орлова] была в [Казани] снова.",
    "Η [Ελένη] ζει στην [Πάτρα] τώρα.",
    "אתמול [דנה רון] גרה ב[חיפה] שוב.",
    "زار [سمير] مدينة [دمشق] أمس.",
    "어제 [박하윤]은 [대전]에서 일했다.",
    "आज [रमन] और [कमल] घर गए।",
]


@pytest.mark.parametrize("shift", [(1, 1), (-1, -1), (2, 2), (0, -1), (1, 0)])
@pytest.mark.parametrize("text", NAMES)
def test_one_shifted_record_is_refused_in_any_script(read, text, shift):
    right, wrong = export(text), export(text, starts=shift[0], ends=shift[1])
    expected = read(right * 3)
    for before in (0, 3):
        with pytest.raises(InputError, match=f"file:{before + 1}: .*--shifted drop"):
            read(right * before + wrong)
    assert read(right * 3 + wrong, shifted="drop") == expected
    assert "shifted offsets left out: 1" in read.notes


@pytest.mark.parametrize("shift", [(1, 1), (-1, -1), (2, 2), (1, 0)])
def test_one_torn_entity_is_refused(read, shift):
    wrong = export("They flew to [Tartu] today.", starts=shift[0], ends=shift[1])
    with pytest.raises(
        InputError, match=r"file:9: .*if the offsets are right, give --shifted keep"
    ):
        read(export(*NAMES) + wrong)


@pytest.mark.parametrize(
    "text",
    [
        "the 6[2d NY,] 9[3d PVI ]and others",
        '["Frederick Collie]r was there.',
        "เมื่อวาน ส[มชาย ]ไป ก[รุงเทพ ]แล้ว",
    ],
)
def test_a_shift_shows_in_numbers_quotes_and_spaced_thai(read, text):
    with pytest.raises(InputError, match=r"file:9: .* looks shifted"):
        read(export(*NAMES, text))


def test_shifted_chinese_shows_at_its_stops(read):
    with pytest.raises(InputError, match="岚市。"):
        read(export("[林小禾]访问了[青岚市]。", starts=1, ends=1) * 3)


@pytest.mark.parametrize(
    "text", ["The [Israel]i army left.", "Он был в [Лондон]е.", "[モーニング娘。]のファンだ。"]
)
def test_one_odd_edge_is_wrong_only_if_the_file_bears_it_out(read, text):
    assert read(export(text)).count("B-X") == 1
    assert read(export(NAMES[0]) * 30 + export(text) * 3).count("B-X") == 63
    with pytest.raises(InputError, match=r"file:1: .*--shifted keep"):
        read(export(text) * 3)
    assert read(export(text) * 3, shifted="keep").count("B-X") == 3


@pytest.mark.parametrize(
    "text", ["[राम]ने [दिल्ली]में घर लिया।", "[मोदी]जी आए।", "U[Zuma] uhlala e[Nkandla]."]
)
def test_a_whole_file_may_leave_out_affixes(read, text):
    assert read(export(text) * 10).count("B-X") == 10 * text.count("[")


def test_ends_that_are_all_one_too_far_are_refused(read):
    wrong = export("We saw [John] in [London], and [Paris].", ends=1) * 4
    with pytest.raises(InputError, match=r'file:1: the entity "London,".*subtract 1'):
        read(wrong)
    assert read(wrong, shifted="keep").count("B-X") == 12
    for right in "[John ]saw [Paris ]today.", "[Acme Inc.] left the [U.S.] today.":
        assert read(export(right) * 6).count("B-X") == 12


def test_a_unit_that_would_fail_later_is_not_suggested(read):
    later = "[मुंबई]त [सचिन]ने शतक केले."
    with pytest.raises(InputError, match=r'"भारत", and so cut .*; correct the offsets') as refusal:
        read(export("[भारत]ात पाऊस पडला.", later))
    assert "--offset_unit" not in str(refusal.value)
    assert read(export("[भारता]त पाऊस पडला.", later)).count("B-X") == 3


@pytest.mark.parametrize(
    "text",
    [
        *("הוא גר ב[חיפה].", "ומ[תל אביב] ל[חיפה] ", "וכשב[עכו ]חם", "سافر ل[سمير] وب[دمشق]."),
        *(
            "[서울]에 갔다",
            "[박하윤]은 [서울]로 갔다",
            "[삼성]전자가 [서울]강남에서",
            "我在[北京]住。",
        ),
        *("[Ada]n koti on [Oslo]ssa.", "[Oslo]ssa ja [Turu]ssa", "Der [Bayern]trainer kam."),
        *("in Nord[deutschland] und Süd[italien]", "[Berlin]s Bürger", "e[Goli] #visit[Oslo]"),
        *("[Ada ]left[ Oslo.]", "[تهران]\u200cها", "ไป[กรุงเทพ]วันนี้", "[東京]タワーと[ソニー]ストア"),
    ],
)
def test_right_offsets_inside_words_are_read(read, text):
    assert read(export(text)).count("/B-X") == text.count("[")


def test_an_ending_of_one_letter_is_right_where_endings_are_usual(read):
    short = export("Он был в [Лондон]е и [Берлин]е.")
    with pytest.raises(InputError, match="--shifted keep"):
        read(short)
    assert "Лондон/B-X е/O" in read(short, shifted="keep")
    assert "Лондон/B-X е/O" in read(short + export("[Иван] жил под [Киев]ом."))


def test_a_file_of_inclusive_ends_is_refused_although_endings_are_usual(read):
    texts = ["[박하윤]은 [대전]에서 일한다."] * 6 + ["[삼성]전자의 [울산]공장"]
    assert read(export(*texts)).count("B-X") == 14
    with pytest.raises(InputError, match="file:1: "):
        read(export(*texts, ends=-1))


@pytest.mark.parametrize(
    ("counted", "form", "unit"),
    [
        ("Notes\n\nToday [Irma Voss] came.\nShe saw [Tartu] too.", "NFC", "crlf-as-one"),
        ("Hôm nay [Trần Bảo Lộc] đến [Đà Lạt] chơi.", "NFD", "graphemes"),
    ],
)
def test_the_unit_that_a_refusal_names_cures_it(read, counted, form, unit):
    record = json.loads(export(counted))
    record["text"] = normalize(form, record["text"]).replace("\n", "\r\n")
    with pytest.raises(InputError, match=f"file:1: .*--offset_unit {unit}"):
        read(json.dumps(record))
    assert read(json.dumps(record), offset_unit=unit) == read(export(counted))


@pytest.mark.parametrize(
    "text", ["[Jose]\u0301 left", "[भारत]ी", "[👍]🏽 ok", "[\u1112\u1161]\u11ab"]
)
def test_an_edge_inside_a_grapheme_is_always_refused(read, text):
    with pytest.raises(InputError, match="cut a letter or an emoji in two"):
        read(export(text), shifted="keep", offset_unit="characters")


def test_no_unit_is_offered_that_would_only_move_the_cut(read):
    with pytest.raises(InputError, match="cut a letter or an emoji in two; correct the offsets"):
        read(export("আমি [বাংলাদেশ]ের মানুষ।"))
