"""Each script in docs/recipes.md does what the page says, as do docstrings that need frameworks."""

import doctest
import re
from textwrap import dedent, indent

import pytest
from launching import ROOT, run

import fastsampler as fs

PAGE = (ROOT / "docs" / "recipes.md").read_text(encoding="utf-8")
RECIPES = [
    (section.partition("\n")[0], script)
    for section in PAGE.split("\n## ")
    for script in re.findall(r"^```python\n(.*?)^```", section, re.DOTALL | re.MULTILINE)
]
RANKS = {"accelerate": 2}

# Each runs at the end of its recipe, among that script's variables.
CHECKS = {
    "PyTorch": """
        assert train.position == (10, 0) and (model.weight - 1).abs().max() < 0.1
        import runpy
        again = runpy.run_path(__file__)
        assert "inputs" not in again and again["model"].weight.equal(model.weight)
    """,
    "Your own torch Dataset": """
        one, two = (torch.cat([labels for _, labels in loader]) for _ in range(2))
        assert not one.equal(two) and one.sort()[0].equal(two.sort()[0]) and len(one) == 100
    """,
    "Lightning": """
        assert trainer.global_step == 40 and train.position == (10, 0)
        assert (model.linear.weight - 1).abs().max() < 0.1
        error = (model.linear(x) - y).square().mean()
        torch.testing.assert_close(trainer.callback_metrics["error"], error)
    """,
    "accelerate": """
        assert accelerator.num_processes == 2 and train.position == (10, 0)
        assert scheduler.get_last_lr() == [0]
        linear = accelerator.unwrap_model(model)
        assert (linear.weight - 1).abs().max() < 0.1
        torch.testing.assert_close(torch.cat(errors), linear(x) - x.sum(1, keepdim=True))
        from reporting import leave
        leave()
    """,
    "Hugging Face Trainer": """
        assert trainer.state.global_step == resumed.state.global_step == 14
        torch.testing.assert_close(resumed.model.state_dict(), trainer.model.state_dict())
    """,
    "Hugging Face models": """
        assert batch["input_ids"].numel() <= 256 and model.lm_head.weight.grad.any()
        assert len(padded) > 2
    """,
    "JAX": """
        assert abs(weights - 1).max() < 0.1
    """,
    "Keras": """
        assert train.position == (3, 0)
        by_hand = make_model()
        for batch in data.shuffle(seed=0).batch(32).repeat(3):
            by_hand.train_on_batch(*batch)
        np.testing.assert_allclose(model.get_weights()[0], by_hand.get_weights()[0], 1e-5)
        error = (model.predict(x) - x.sum(1, keepdims=True)) ** 2
        np.testing.assert_allclose(history.history["val_loss"][-1], error.mean(), 1e-5)
    """,
    "Several samplers": """
        assert train.position == (2, 0) and len(train) == 9
        assert np.array_equal(inputs, labelled.steps_per_epoch(9).epoch(1)[8][0])
    """,
    "Work on single rows": """
        shares = [train.distribute(rank, 4).next_batch()[0] for rank in range(4)]
        assert np.array_equal(np.concatenate(shares), excerpts) and len(set(excerpts[:, 0])) > 20
    """,
    "K-fold": """
        assert rows == len(x) and right / rows > 0.8
    """,
}


def test_every_recipe_has_a_check():
    assert [title for title, _ in RECIPES] == list(CHECKS)


@pytest.mark.parametrize(("title", "script"), RECIPES, ids=[title for title, _ in RECIPES])
def test_recipe_does_what_the_page_says(title, script, tmp_path):
    check = indent(f"print('checking')\n{dedent(CHECKS[title])}", "    ")
    whole = f"{script}\nif __name__ == '__main__':\n{check}"
    (tmp_path / "recipe.py").write_text(whole, encoding="utf-8")
    assert "checking" in run("recipe.py", folder=tmp_path, ranks=RANKS.get(title))


@pytest.mark.parametrize("name", [name for name in dir(fs.Sampler) if name.startswith("to_")])
def test_an_example_that_needs_a_framework_runs(name):
    text = getattr(fs.Sampler, name).__doc__.replace("# doctest: +SKIP", "")
    example = doctest.DocTestParser().get_doctest(text, {}, name, None, 0)
    failed, tried = doctest.DocTestRunner().run(example)
    assert (failed, bool(tried)) == (0, True)
