import numpy as np

from cmvner.training.schedule import Schedule, ScheduleByLength


def test_batches_of_like_length_take_each_example_once_an_epoch():
    lengths, course = np.random.default_rng(0).integers(1, 100, 203), ([range(203)] * 2, 5, 1, 0)
    schedule = ScheduleByLength(*course, lengths)
    batches = list(schedule.batches(seed=1))
    assert len(batches) == schedule.steps and max(map(len, batches)) == 5
    first, second = np.concatenate(batches).reshape(2, 203).tolist()
    assert sorted(first) == sorted(second) == [*range(203)] and first != second

    def steps_in(batches):
        return sum(lengths[batch].max() for batch in batches)

    assert steps_in(batches) < 0.75 * steps_in(Schedule(*course).batches(seed=1))
