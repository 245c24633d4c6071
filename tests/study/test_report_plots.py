"""The lines of the plots of F1 by start position."""

import json

import pytest
from report_support import Results

from cmvner.study.report.frame import score_frame
from cmvner.study.report.names import Roles
from cmvner.study.report.plots import (
    draw_history,
    draw_positions,
    position_curves,
    write_histories,
    write_positions,
)
from cmvner.study.report.score_plots import draw_methods, draw_shares, plotted_scores
from cmvner.study.report.tables import means
from cmvner.study.scored_runs import find_runs


@pytest.fixture
def results(tmp_path):
    return Results(tmp_path)


def curves_of(results):
    return position_curves(score_frame(find_runs(results.folder), Roles()))


def cmv_of(curves):
    return curves.levels["f1"].get("CMV")


def lines(group):
    (axes,) = draw_positions(group).axes
    return {line.get_label(): line.get_xydata().round(6).tolist() for line in axes.get_lines()}


def search(results, test_data):
    for rate, cmv, at_1, at_32, at_128 in [
        (1e-5, 90, 80, 70, 60),
        (1e-5, 92, 82, 72, 62),
        (2e-5, 80, 70, 84, 50),
        (2e-5, 98, 72, 86, 52),
    ]:
        scores = {"CMV": cmv, "1": at_1, "128": at_128, "32": at_32}
        results.record(scores, learning_rate=rate, test_data=test_data)


def test_best_is_the_best_mean_of_a_setting_at_each_position(results):
    search(results, "dev.tsv")
    assert lines(curves_of(results)) == {
        "Context, mean": [[1, 76], [32, 78], [128, 56]],
        "Context, best": [[1, 81], [32, 85], [128, 61]],
        "CMV, best (91.00)": [[0, 91], [1, 91]],
    }


def test_test_scores_have_no_best(results):
    search(results, "test.tsv")
    assert lines(curves_of(results)) == {
        "Context, mean": [[1, 76], [32, 78], [128, 56]],
        "CMV, mean (90.00)": [[0, 90], [1, 90]],
    }


def test_each_kind_of_training_has_its_own_curves(results):
    results.record({"CMV": 90, "1": 80})
    results.record({"CMV": 10})
    results.record({"D-CMV": 91, "CMV": 10, "1": 81})
    results.record({"NC": 92, "1": 82})
    assert [(one.label, one.overall["f1"][1], cmv_of(one)) for one in curves_of(results)] == [
        ("tiny on news", 80, 90),
        ("tiny on news, documentwise", 81, 91),
        ("tiny on news, Single", 82, None),
    ]


def test_a_twin_without_positions_does_not_take_the_cmv_line(results):
    results.record({"CMV": 90}, seed=1)
    results.record({"CMV": 90, "1": 80}, seed=1)
    assert [cmv_of(one) for one in curves_of(results)] == [90]


def test_models_scored_on_one_file_also_share_a_plot(results, tmp_path):
    # One name would be a broken formula to matplotlib, and both make the same file name.
    for model in ("a$_$b", "a-b"):
        results.record({"CMV": 90, "1": 80}, bert_model=model)
    written = write_positions(curves_of(results), tmp_path)
    assert [path.name for path in written if path.suffix == ".png"] == [
        "positions-a-b-on-news-test.png",
        "positions-a-b-on-news-test-2.png",
        "positions-all-models-on-test-tsv-test.png",
    ]


def test_first_and_single_have_lines_and_the_positions_a_band(results):
    for shift in (-1, 0, 1):
        results.record(
            {"D-CMV": 90, "D-F": 88 + shift, "F": 1, "1": 80 + shift, "32": 70 + 2 * shift}
        )
        results.record({"NC": 85 + shift}, num_train_epochs=4)
    results.record({"NC": 10}, freeze_encoder=True)
    curves = curves_of(results)
    assert list(lines(curves))[1:] == [
        "CMV, mean (90.00)",
        "First, mean (88.00)",
        "Single, mean (85.00)",
    ]
    (band,) = draw_positions(curves).axes[0].collections
    corners = set(map(tuple, band.get_paths()[0].vertices.round(6).tolist()))
    assert corners == {(1, 79), (1, 81), (32, 68), (32, 72)}


def test_the_title_is_the_users_text(results):
    results.record({"CMV": 90, "1": 80})
    title = draw_positions(curves_of(results), "$5 {x} for {model}$").axes[0].title
    assert (title.get_text(), title.get_parse_math()) == ("$5 {x} for tiny on news$", False)


def scores_of(results):
    frame = score_frame(find_runs(results.folder), Roles())
    return plotted_scores(frame, means(frame))


def points(figure):
    """The points of each series, with the length of the error bar where there is one."""
    found = {}
    for series in figure.axes[0].containers:
        line, _, (bars,) = series
        lengths = [
            (bar[1] - bar[0]).max(keepdims=True) if len(bar) else [] for bar in bars.get_segments()
        ]
        pairs = zip(line.get_xydata().round(6), lengths, strict=True)
        found[series.get_label()] = [(*point, *length) for point, length in pairs]
    return found


def test_the_methods_stand_side_by_side_with_the_settings_that_were_chosen(results):
    for shift in (-1, 0, 1):
        results.record({"CMV": 90 + shift, "F": 88, "CMVP": 1}, {"CMV": 80, "F": 80})
        results.record({"CMV": 99, "F": 99}, {"CMV": 70, "F": 70}, num_train_epochs=4)
    results.record({"NC": 85})
    scores = scores_of(results)
    assert points(draw_methods(scores[scores["split"] == "test"])) == {
        "CMV": [(90, 0, 2)],
        "First": [(88, 1, 0)],
        "Single": [(85, 2)],
    }


def test_valid_paths_stand_beside_the_method_whose_settings_they_take(results):
    results.record({"CMV": 90, "CMVV": 91, "F": 88}, {"CMV": 80, "CMVV": 70, "F": 80})
    results.record({"CMV": 99, "CMVV": 99}, {"CMV": 70, "CMVV": 99}, num_train_epochs=4)
    results.record({"NC": 85, "NCV": 86})
    scores = scores_of(results)
    assert points(draw_methods(scores[scores["split"] == "test"])) == {
        "CMV": [(90, 0)],
        "CMVV": [(91, 1)],
        "First": [(88, 2)],
        "Single": [(85, 3)],
        "NCV": [(86, 4)],
    }


def test_a_line_joins_the_runs_that_differ_only_in_their_share(results):
    for share, f1 in ((1.0, 90), (0.1, 60), (0.5, 80)):
        results.record({"CMV": f1}, train_share=share)
    results.record({"CMV": 50}, train_share=0.25, max_seq_length=128)
    assert points(draw_shares(scores_of(results), "test.tsv")) == {
        "CMV: tiny on news, max_seq_length 512": [(0.1, 60), (0.5, 80), (1, 90)],
        "CMV: tiny on news, max_seq_length 128": [(0.25, 50)],
    }


def test_the_course_of_training_is_plotted_where_a_record_has_it(results, tmp_path):
    dev_f1 = [{"epoch": n, "step": 10 * n, "f1": {"D-CMV": n / 4, "D-F": n / 8}} for n in (1, 2)]
    results.record({"CMV": 90}, bert_model="older")
    for settings, points in (({}, dev_f1), ({"shuffle_sentences": True}, [])):
        path = results.record({"CMV": 90}, **settings)
        history = {"loss": [[10, 2.0], [20, 0.5]], "dev_f1": points}
        path.write_text(json.dumps(json.loads(path.read_text()) | {"history": history}))
    runs = find_runs(results.folder)
    written = write_histories(score_frame(runs, Roles()), runs, tmp_path)
    assert [path.name for path in written if path.suffix == ".png"] == [
        "training-tiny-on-news.png",
        "training-tiny-on-news-shuffle-sentences.png",
    ]
    panels = draw_history("", {"a setting": [runs[1].history]}).axes
    assert [[line.get_xydata().tolist() for line in axes.get_lines()] for axes in panels] == [
        [[[10, 2], [20, 0.5]]],
        [[[1, 25], [2, 50]], [[1, 12.5], [2, 25]]],
    ]
