"""Default rates, batches and lengths. Batches are in tokens, counted on the longer side of each pair."""

from typing import Any

from surefit.task import Recipe


def text_recipe(
    config: Any, trained: bool, from_scratch: bool, total_tokens: float, eval_cost: float
) -> Recipe:
    """`trained` if the weights are not random; `from_scratch` if the model began as a built-in size."""
    width = config.d_model
    if from_scratch:
        rate = min(2e-3 * 256 / width, 4e-3) * (0.5 if trained else 1)
    else:
        rate = 3e-4 if "t5" in config.model_type else 5e-5
    wanted_tokens, fewest_epochs, most_epochs = (2e6, 1, 5) if trained else (5e6, 3, 30)
    return Recipe(
        lr=rate,
        epochs=min(max(round(wanted_tokens / total_tokens), fewest_epochs), most_epochs),
        # A short run gains far more from many small updates than it loses to their noise.
        smallest_batch=512 if trained else max(2.5 * width, 512),
        largest_batch=8192 if trained else 32768,
        wanted_updates=2000 if trained else 20000,
        fewest_updates=50 if trained else 300,
        micro_batch=2048 if width <= 512 else 1024,
        average=1 if trained else 3,
        eval_cost=eval_cost,
    )
