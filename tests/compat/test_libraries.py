"""Each of these fails if a release of a library changes a private name that we use."""

import io
import pickle
import pkgutil

import cloudpickle
import numpy as np
import pytest
from PIL import Image

from picklable_transforms._compat import libraries


class HasName:
    size = 3


def test_the_global_bit_generator():
    np.random.seed(1)
    drawn = np.random.Generator(libraries.global_bit_generator(np.random)).random()
    assert [drawn, np.random.random()] == np.random.RandomState(1).random(2).tolist()


def test_the_attributes_of_a_memory_map(tmp_path):
    mapped = np.memmap(tmp_path / "data", mode="w+", shape=4)
    assert set(vars(mapped[1:])) == set(libraries.MEMMAP_ATTRIBUTES)


def test_a_class_goes_by_value_although_it_has_a_name():
    class Pickler(cloudpickle.Pickler):
        def reducer_override(self, obj):
            return libraries.class_by_value(obj) if obj is HasName else NotImplemented

    Pickler(file := io.BytesIO()).dump(HasName)
    assert b"size" in file.getvalue()
    assert pickle.loads(file.getvalue()).size == 3


def test_h5py(needs, tmp_path):
    with needs("h5py").File(tmp_path / "data.h5", "w") as file:
        group = file.create_group("group")
        assert libraries.h5py_owner_id(group.attrs) == group.id


def test_lmdb(needs, tmp_path):
    with needs("lmdb").open(str(tmp_path), 1 << 20) as env:
        assert type(env.open_db()) is pkgutil.resolve_name(libraries.LMDB_DATABASE)


@pytest.mark.slow
def test_openslide(needs, tmp_path):
    path = str(tmp_path / "slide.tiff")
    needs("tifffile").imwrite(path, np.zeros((32, 32, 3), np.uint8), tile=(16, 16))
    with needs("openslide").OpenSlide(path) as slide:
        assert libraries.openslide_path(slide) == path


@pytest.mark.slow
def test_onnxruntime(needs):
    path = needs("onnxruntime.datasets").get_example("sigmoid.onnx")
    with open(path, "rb") as file:
        sources = [path, file.read()]
    sessions = map(needs("onnxruntime").InferenceSession, sources)
    assert [*map(libraries.onnx_model, sessions)] == sources


@pytest.mark.slow
def test_lightning(needs, tmp_path):
    class Model(needs("lightning").LightningModule):
        def train_dataloader(self):
            return [0]

        def training_step(self, batch):
            sources.append(libraries.lightning_training_source(self.trainer))

        def configure_optimizers(self):
            return None

    model, sources = Model(), []
    options = {"barebones": True, "accelerator": "cpu", "default_root_dir": tmp_path}
    needs("lightning").Trainer(max_steps=1, max_epochs=1, **options).fit(model)
    assert sources == [model]


def test_the_entropy_of_each_kind_of_generator():
    bits = np.random.PCG64(7)
    assert [libraries.entropy_of(it) for it in (bits, np.random.Generator(bits))] == [7, 7]
    assert libraries.entropy_of(np.random.RandomState(7)) is None
    assert libraries.entropy_of(np.random.RandomState()) > 1 << 64


def test_unused_seed():
    bits = libraries.global_bit_generator(np.random)
    for seed in (0, 7, 2**32 - 1):
        np.random.seed(seed)
        assert libraries.unused_seed(bits) == seed
        np.random.random(312)  # This ends a block, so the position is that of a new seed.
        assert libraries.unused_seed(bits) is None
    np.random.seed([1, 2, 3, 4])  # As DataLoader seeds its workers.
    assert libraries.unused_seed(bits) is None


def test_copy_rgb_into():
    pixels, copied = np.arange(180, dtype="u1").reshape(6, 10, 3), np.zeros((2, 5, 4), "u1")
    libraries.copy_rgb_into(copied, Image.fromarray(pixels), 3, 1)
    assert copied[..., :3].tolist() == pixels[1:3, 3:8].tolist()
