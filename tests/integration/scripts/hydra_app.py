"""A config whose values come from resolvers, which are registered at run time."""

from pathlib import Path

import hydra
from hydra.core.config_store import ConfigStore
from omegaconf import OmegaConf
from torch.utils.data import DataLoader

settings = {"root": "${hydra:runtime.cwd}/data", "size": "${double:4}"}
ConfigStore.instance().store("config", {**settings, "hydra": {"job": {"chdir": True}}})


@hydra.main(config_name="config", version_base=None)
def main(config):
    OmegaConf.register_new_resolver("double", lambda number: 2 * number)
    run_folder = Path.cwd()
    read = lambda _: [config.root, config.size, Path.cwd() == run_folder]
    print("result:", list(DataLoader([0], num_workers=1, collate_fn=read)))


if __name__ == "__main__":
    main()
