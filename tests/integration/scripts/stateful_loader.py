"""torchdata's loader, stopped and resumed."""

import torch
from torchdata.stateful_dataloader import StatefulDataLoader


def make_loader(shift):
    return StatefulDataLoader(range(6), 2, num_workers=2, collate_fn=lambda rows: rows[0] + shift)


torch.manual_seed(0)
first, resumed = make_loader(10), make_loader(20)
batch = next(iter(first))
resumed.load_state_dict(first.state_dict())
print("result:", batch, list(resumed))
