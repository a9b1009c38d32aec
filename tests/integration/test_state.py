import pickle

import pytest
import torch

import picklable_transforms as pt

from ..helpers import needs_fork, run_python, write
from ..loading import Reads, loader_for

pytestmark = pytest.mark.slow


def test_absl_flags(needs, tmp_path):
    needs("absl")
    script = """
        from absl import app, flags
        from tests.loading import in_worker
        import picklable_transforms as pt

        GAIN = flags.DEFINE_integer("gain", 2, "")
        flags.DEFINE_list("names", [], "")
        FLAGS = flags.FLAGS

        def read(held):
            return GAIN.value, FLAGS.names, flags.FLAGS.late, held is FLAGS

        def main(argv):
            FLAGS.names.append("c")
            print(in_worker(FLAGS, read), in_worker(FLAGS, read, pt.worker_context("spawn")))

        if __name__ == "__main__":
            flags.DEFINE_bool("late", False, "")
            app.run(main)
    """
    result = run_python(write(tmp_path / "train.py", script), "--gain=5", "--names=a,b", "--late")
    assert result.stdout.strip() == " ".join(["(5, ['a', 'b', 'c'], True, True)"] * 2)
    assert "Warning" not in result.stderr


@needs_fork
def test_scipys_distributions_draw_as_under_fork(needs):
    norm = needs("scipy.stats").norm

    def two_epochs(context):
        seeded = torch.Generator().manual_seed(0)
        loader = loader_for(
            norm(0, 2), lambda it: (it.rvs(), norm.rvs()), context, generator=seeded
        )
        return [*loader, *loader]

    assert two_epochs(pt.worker_context()) == two_epochs("fork")


@pytest.mark.filterwarnings("ignore:.*set_vital")
def test_torchdatas_loader_resumes_and_reports_a_bad_sample(needs):
    def make(dataset):
        options = {"num_workers": 2, "multiprocessing_context": pt.worker_context(), "timeout": 120}
        loader_class = needs("torchdata.stateful_dataloader").StatefulDataLoader
        return loader_class(dataset, collate_fn=lambda batch: batch[0], **options)

    first, second = make(range(4)), make(range(4))
    assert next(iter(first)) == 0
    second.load_state_dict(first.state_dict())
    assert list(second) == [1, 2, 3]
    with pytest.raises(pickle.PicklingError, match=r"batch\['rows'\]"):
        list(make(Reads(None, lambda _: {"rows": (row for row in "ab")})))


def test_a_script_that_begins_with_an_attrs_class(needs, tmp_path):
    needs("attrs")
    script = """
        import attrs
        from tests.loading import in_worker

        @attrs.define
        class Config:
            size: int = 1

        config = Config()
        steps = [lambda _: config.size]
        if __name__ == "__main__":
            config = Config(5)
            print(in_worker(None, lambda held: steps[0](held)))
    """
    assert run_python(write(tmp_path / "train.py", script)).stdout.strip() == "5"
