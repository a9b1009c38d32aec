"""Lambdas as the stages of a pipeline, under webdataset's own loader."""

import random

import torch
import webdataset

for shard in range(2):
    with webdataset.TarWriter(f"{shard}.tar") as writer:
        for index in range(3):
            writer.write({"__key__": str(index), "txt": f"shard {shard}", "cls": index})

shift = 5
samples = webdataset.WebDataset("{0..1}.tar", shardshuffle=False, nodesplitter=lambda urls: urls)
pairs = samples.decode().to_tuple("txt", "cls")
pairs = pairs.map_tuple(lambda text: text.upper(), lambda label: label + shift + random.random())
torch.manual_seed(0)
print("result:", list(webdataset.WebLoader(pairs, batch_size=None, num_workers=2)))
