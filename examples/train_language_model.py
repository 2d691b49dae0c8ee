"""Train a tiny language model on packed documents, on one process or many.

    python examples/train_language_model.py
    torchrun --nproc-per-node 2 examples/train_language_model.py book.txt

Its tokens are bytes, and its documents are paragraphs: of the files that you name, or else of
Python's own help texts. Stop it at any time and run it again, on any number of processes. It goes
on from its checkpoint with the same batches as a run that never stopped.
"""

import argparse
from pathlib import Path
from pydoc_data.topics import topics

import numpy as np
import torch
from torch import Tensor, nn
from torch_helpers import device_in_group, is_leader, on_all_ranks, resume, save, sum_over_ranks

import fastsampler as fs

HEADS, IGNORED = 4, -100


class LanguageModel(nn.Module):
    def __init__(self, length: int, width: int = 64) -> None:
        super().__init__()
        self.tokens, self.positions = nn.Embedding(256, width), nn.Embedding(length, width)
        layer = nn.TransformerEncoderLayer(
            width, HEADS, 4 * width, dropout=0, batch_first=True, norm_first=True
        )
        self.layers = nn.TransformerEncoder(layer, 2, enable_nested_tensor=False)
        self.head = nn.Linear(width, 256)

    def forward(self, tokens: Tensor, segments: Tensor, positions: Tensor) -> Tensor:
        # A token sees only the earlier ones of its own segment.
        sees = (segments[:, :, None] == segments[:, None, :]).tril()
        hidden = self.tokens(tokens) + self.positions(positions)
        return self.head(self.layers(hidden, ~sees.repeat_interleave(HEADS, 0)))


def train_step(network: nn.Module, optimizer: torch.optim.Optimizer, *batch: Tensor) -> Tensor:
    tokens, _, positions = batch
    # Position 0 is a segment's first token, or padding. Neither follows from the token before.
    targets = tokens.masked_fill(positions == 0, IGNORED)[:, 1:]
    # DDP averages the ranks' gradients, so this gives every target the same weight.
    count, ranks = sum_over_ranks(tokens.new_tensor([(targets != IGNORED).sum(), 1]))
    logits = network(*batch)[:, :-1].flatten(0, 1)
    loss = nn.functional.cross_entropy(logits, targets.flatten(), reduction="sum") / count.clamp(1)
    optimizer.zero_grad()
    (loss * ranks).backward()
    optimizer.step()
    return sum_over_ranks(loss.detach())


def fit(args: argparse.Namespace, device: torch.device) -> None:
    texts = [path.read_bytes() for path in args.files] or [t.encode() for t in topics.values()]
    paragraphs = [each for text in texts for each in text.replace(b"\r\n", b"\n").split(b"\n\n")]
    documents = fs.Ragged.from_rows(np.frombuffer(each, np.uint8) for each in paragraphs)
    rows = fs.Dataset(documents).shuffle(seed=args.seed).pack(args.length, fill=0, dtype="int64")
    train = rows.repeat().batch(args.batch_size).distribute().prefetch().to_torch(device)

    torch.manual_seed(args.seed)
    network = LanguageModel(args.length).to(device)
    optimizer = torch.optim.AdamW(network.parameters(), lr=3e-3)
    parts = {"network": network, "optimizer": optimizer, "sampler": train}
    resume(parts, args.checkpoint, device)

    model = on_all_ranks(network)
    while train.position.step < args.steps:
        loss = train_step(model, optimizer, *train.next_batch())
        step = train.position.step
        if is_leader() and (step % args.save_every == 0 or step == args.steps):
            save(parts, args.checkpoint)
            print(f"step {step}: {loss / np.log(2):.3f} bits a byte")


def main() -> None:
    parser = argparse.ArgumentParser(description="Train a tiny language model.")
    parser.add_argument(
        "files", type=Path, nargs="*", help="text, with blank lines between documents"
    )
    parser.add_argument(
        "--checkpoint", type=Path, default="language_model.pt", help="for all ranks"
    )
    parser.add_argument("--save-every", type=int, default=50, metavar="STEPS")
    parser.add_argument("--steps", type=int, default=300)
    parser.add_argument("--batch-size", type=int, default=16, help="over all ranks together")
    parser.add_argument("--length", type=int, default=128, help="of a packed row")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    with device_in_group() as device:
        fit(args, device)


if __name__ == "__main__":
    main()
