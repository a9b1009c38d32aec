"""Scripts that use a framework give, with `run` and spawn, what they give under fork."""

from pathlib import Path

import pytest

from ..helpers import RUN, needs_fork, run_python, write

pytestmark = pytest.mark.slow

SCRIPTS = Path(__file__).parent / "scripts"
PACKAGES = {
    "accelerate_loader": "accelerate",
    "batchgenerators_augmenter": "batchgenerators",
    "datasets_map": "datasets",
    "fastai_learner": "fastai",
    "hydra_app": "hydra",
    "image_formats": "pillow_heif",
    "joblib_folds": "joblib",
    "lightning_data_module": "lightning",
    "stateful_loader": "torchdata",
    "timm_loader": "timm",
    "torch_processes": "torch",
    "tqdm_process_map": "tqdm",
    "transformers_trainer": "transformers",
    "vector_environments": "stable_baselines3",
    "webdataset_pipeline": "webdataset",
}
# Each of these starts its workers in a way of its own.
MAIN = {
    "datasets_map",
    "joblib_folds",
    "lightning_data_module",
    "stateful_loader",
    "tqdm_process_map",
}
NAMES = [
    name if name in MAIN else pytest.param(name, marks=pytest.mark.exhaustive) for name in PACKAGES
]


@needs_fork
@pytest.mark.parametrize("name", NAMES)
def test_same_as_fork(needs, name, tmp_path):
    needs(PACKAGES[name])
    script = SCRIPTS / f"{name}.py"
    # Fork is no longer the default from Python 3.14.
    write(tmp_path / "sitecustomize.py", "import multiprocessing as m; m.set_start_method('fork')")
    forked = run_python(script, cwd=tmp_path, PYTHONPATH=str(tmp_path))
    spawned = run_python(*RUN, "--method", "spawn", script, cwd=tmp_path)
    assert "RuntimeWarning" not in spawned.stderr
    assert result_of(spawned) == result_of(forked)


def result_of(process):
    (line,) = (line for line in process.stdout.splitlines() if line.startswith("result:"))
    return line
