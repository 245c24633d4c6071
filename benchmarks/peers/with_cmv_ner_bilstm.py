"""cmv-ner's BiLSTM, with Flair's sizes and optimizer."""

from itertools import islice
from typing import Any

from tagging import LMS, PRECISION, VECTORS, WORK, serve

from cmvner.run.command_line import parse_settings
from cmvner.taggers import bilstm
from cmvner.training.step import TrainingStep
from cmvner.training.trainer import Trainer


class ServingTrainer(Trainer):
    def fit(self, *arguments: Any, **keywords: Any) -> None:
        """Takes an epoch whenever it is asked for one."""
        model, optimizer, examples, schedule, tagger, *_ = arguments
        step = TrainingStep(model, self.seed, 1, optimizer)
        batches = enumerate(schedule.batches(self.seed), 1)

        def epoch() -> None:
            for number, rows in islice(batches, schedule.epoch_ends[0]):
                batch = type(examples)(*(array[rows] for array in examples))
                step.take(number, schedule.learning_rate, step.prepare(number, batch))

        serve(epoch=epoch, prediction=lambda: tagger.tag_document(WORK["test"]))


flags = ["--tagger", "bilstm", "--flair_recipe", "--frozen_only", "--num_gpus", "0"]
flags += ["--precision", PRECISION, "--word_vectors", str(VECTORS)]
flags += [f"--char_lm={path}" for path in LMS.values()]
settings = parse_settings(flags, for_a_run=False)
trainer = ServingTrainer(settings)
trainer.start_devices()
bilstm.train(settings, WORK["words"], WORK["tags"], trainer)
