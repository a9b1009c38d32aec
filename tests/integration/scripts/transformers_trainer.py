"""The Trainer, logging to TensorBoard, with a lambda as collator that holds a hooked model."""

from pathlib import Path

import torch
from transformers import GPT2Config, GPT2LMHeadModel, Trainer, TrainingArguments


def main():
    torch.manual_seed(0)
    sizes = {"vocab_size": 9, "n_embd": 8, "n_layer": 1, "n_head": 1}
    model = GPT2LMHeadModel(GPT2Config(**sizes, bos_token_id=0, eos_token_id=0))
    model.enable_input_require_grads()  # This adds a local function as a hook.
    arguments = TrainingArguments(
        "trained",
        num_train_epochs=1,
        per_device_train_batch_size=2,
        dataloader_num_workers=2,
        report_to=["tensorboard"],
        logging_steps=1,
        use_cpu=True,
        disable_tqdm=True,
    )
    draw = lambda rows: torch.randint(model.config.vocab_size, (len(rows), 4))
    collate = lambda rows: dict.fromkeys(["input_ids", "labels"], draw(rows))
    trainer = Trainer(model, arguments, collate, [{"input_ids": [1]}] * 6)
    loss = trainer.train().training_loss
    print("result:", loss, any(Path("trained").rglob("events.out.tfevents.*")))


if __name__ == "__main__":
    main()
