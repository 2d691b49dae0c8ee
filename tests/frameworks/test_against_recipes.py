"""Each script in docs/recipes.md runs, and does what the page says of it."""

import re
from textwrap import dedent, indent

import pytest
from launching import ROOT, run

PAGE = (ROOT / "docs" / "recipes.md").read_text(encoding="utf-8")
RECIPES = [
    (section.partition("\n")[0], script)
    for section in PAGE.split("\n## ")
    for script in re.findall(r"^```python\n(.*?)^```", section, re.DOTALL | re.MULTILINE)
]
RANKS = {"accelerate": 2}

# Each runs at the end of its recipe, among that script's variables.
CHECKS = {
    "DataLoader": """
        one, two = ([int(row) for _, y in loader for row in y] for _ in range(2))
        assert one != two and sorted(one) == sorted(two) == list(range(100))
    """,
    "StatefulDataLoader": """
        assert len(rest) == 3
        assert torch.cat([first, *rest]).equal(torch.cat(list(make_loader(dataset))))
    """,
    "Lightning": """
        assert trainer.global_step == 40 and train.position == (10, 0)
        assert (model.linear.weight - 1).abs().max() < 0.1
    """,
    "accelerate": """
        assert accelerator.num_processes == 2 and train.position == (10, 0)
        linear = accelerator.unwrap_model(model)
        assert (linear.weight - 1).abs().max() < 0.1
        torch.testing.assert_close(torch.cat(errors), linear(x) - x.sum(1, keepdim=True))
        from reporting import leave
        leave()
    """,
    "JAX": """
        assert abs(weights - 1).max() < 0.1
    """,
    "Keras": """
        by_hand, resumed = make_model(), make_model()
        for epoch in range(3):
            if epoch == 1:
                resumed.set_weights(by_hand.get_weights())
            for batch in train:
                by_hand.train_on_batch(*batch)
        rest = (batch for e in range(1, 3) for batch in train.epoch(e))
        resumed.fit(rest, steps_per_epoch=len(train), epochs=3, initial_epoch=1, shuffle=False)
        for fitted in (model, resumed):
            np.testing.assert_allclose(fitted.get_weights()[0], by_hand.get_weights()[0], 1e-5)
    """,
    "Labelled and unlabelled data": """
        assert unlabelled.position == (2, 0) and labelled.position == (0, 2 * 9)
    """,
    "Mixup": """
        images, targets = map(np.concatenate, zip(*train.repeat(5)))
        assert images.dtype == targets.dtype == np.float32 and (targets.max(1) < 0.9).any()
        levels = (np.arange(10) * 25 / 255 - 0.5) / 0.25
        np.testing.assert_allclose(images[:, 0, 0, 0], targets @ levels, atol=1e-5)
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
