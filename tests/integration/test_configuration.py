"""Hydra, OmegaConf and Lightning must treat our classes as they treat torchvision's."""

import pickle

import pytest
import torch

import picklable_transforms as pt
from picklable_transforms import augment, points, vision

from ..test_pickle_matrix import every_transform

pytestmark = pytest.mark.slow

YAML = """
size: [30, 40]
ssd:
  _target_: picklable_transforms.Compose
  transforms:
    - {_target_: picklable_transforms.Resize, size: "${size}"}
    - {_target_: picklable_transforms.SubtractMeans, mean: [1, 2, 3]}
augment:
  _target_: picklable_transforms.augment.Compose
  per_object: [ids]
  transforms:
    - _target_: picklable_transforms.augment.RandomApply
      transforms:
        - {_target_: picklable_transforms.augment.RandomHorizontalFlip, keypoint_pairs: [[0, 1]]}
points:
  _target_: picklable_transforms.points.Compose
  transforms: [{_target_: picklable_transforms.points.RandomRotate, axis: z}]
theirs:
  _target_: torchvision.transforms.Compose
  transforms: [{_target_: picklable_transforms.vision.Divide, divisor: 2}]
"""


@pytest.fixture
def omega(needs):
    return needs("omegaconf").OmegaConf


@pytest.mark.parametrize("convert", ["none", "partial", "object", "all"])
def test_hydra_builds_pipelines(needs, omega, convert):
    built = needs("hydra.utils").instantiate(omega.create(YAML), _convert_=convert)
    flip = augment.RandomHorizontalFlip(keypoint_pairs=[(0, 1)])
    assert built["ssd"] == pt.Compose([pt.Resize((30, 40)), pt.SubtractMeans((1, 2, 3))])
    assert built["augment"] == augment.Compose([augment.RandomApply([flip])], per_object=["ids"])
    assert built["points"] == points.Compose([points.RandomRotate("z")])
    assert built["theirs"].transforms[0] == vision.Divide(2)
    assert built["theirs"](torch.tensor(4)) == 2
    assert b"omegaconf" not in pickle.dumps([built["ssd"], built["augment"]])


@every_transform
def test_from_config_reads_a_dict_config(omega, transform):
    text = omega.to_yaml(omega.create(pt.to_config(transform)))
    assert pt.from_config(omega.create(text)) == transform


def test_a_missing_value_is_named(omega):
    config = omega.create({**pt.to_config(pt.Resize()), "arguments": {"size": "???"}})
    with pytest.raises(ValueError, match=r"from_config: .*size"):
        pt.from_config(config)


class HasOptions(pt.Transform):
    options: object


def test_later_changes_to_a_config_do_not_reach_the_transform(omega):
    config = omega.create({"size": [3, 4], "options": {"size": "${size}"}})
    resize, own = pt.Resize(config.size), HasOptions(config.options)
    config.size[0] = 9
    assert resize.size == (3, 4)
    assert own.options.size == [3, 4]


def test_lightning_keeps_a_transform_whole(needs):
    apply_to_collection = needs("lightning_utilities.core.apply_func").apply_to_collection
    transform = pt.Compose([pt.Resize(3)])
    assert apply_to_collection({"step": transform}, int, str)["step"] is transform
