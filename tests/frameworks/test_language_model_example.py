"""The language model trains on the same packed rows, however it is launched, killed and resumed."""

import re
import shutil

import torch
from launching import ROOT, run, watched

NAME, CHECKPOINT = "train_language_model", "language_model.pt"
OPTIONS = "--steps", 12, "--batch-size", 7, "--length", 48, "--save-every", 4


def test_it_resumes_on_another_world_size_with_the_same_batches(tmp_path_factory):
    whole, first, second = (tmp_path_factory.mktemp("run") for _ in range(3))
    text = whole / "book.txt"  # so short that the run takes several passes
    text.write_text("\n\n".join(f"{n} squared is {n * n}. " * (n % 4) for n in range(40)))
    unbroken, _ = watched(NAME, text, *OPTIONS, folder=whole)
    killed, _ = watched(NAME, text, *OPTIONS, folder=first, ranks=2, killed_at=6)
    shutil.copy(first / CHECKPOINT, second)
    resumed, _ = watched(NAME, text, *OPTIONS, folder=second, ranks=3)
    assert len(unbroken) == 12
    torch.testing.assert_close(killed + resumed, unbroken[:6] + unbroken[4:], rtol=0, atol=0)
    heads = [torch.load(each / CHECKPOINT)["network"]["head.weight"] for each in (whole, second)]
    torch.testing.assert_close(*heads, rtol=0, atol=1e-4)


def test_it_learns(tmp_path):
    output = run(ROOT / "examples" / f"{NAME}.py", "--steps", 50, "--length", 64, folder=tmp_path)
    assert float(re.findall(r"([\d.]+) bits a byte", output)[-1]) < 4.5


def test_a_segment_sees_nothing_of_the_others(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "examples")
    from train_language_model import LanguageModel

    model = LanguageModel(6)
    packed = torch.tensor([[[1, 2, 3, 4, 5, 0]], [[1, 1, 1, 2, 2, 0]], [[0, 1, 2, 0, 1, 0]]])
    torch.testing.assert_close(model(*packed)[:, 3:5], model(*packed[..., 3:5]))
