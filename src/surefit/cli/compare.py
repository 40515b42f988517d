"""`compare`."""

from collections.abc import Iterator
from typing import Annotated, Any

from surefit.cli.arguments import Data, Device, Json, Langs, Precision, argument
from surefit.cli.running import console_for, print_line, split_keys
from surefit.core.files import to_json
from surefit.reporting.wording import printable, short_path

_WIDTH = 200


def compare(
    words: Annotated[
        list[str], argument("MODEL MODEL... [key=value...]", "Run folders, model folders or hub names.")
    ],
    data: Data,
    langs: Langs = None,
    device: Device = None,
    precision: Precision = None,
    json: Json = False,
) -> int:
    """Say which model is better, and how surely."""
    with console_for("compare", json) as console:
        from surefit.api.compare import compare_models
        from surefit.api.settings import overrides

        names, keys = split_keys(words)
        given = overrides({"langs": langs, "device": device, "precision": precision}, keys)
        result = compare_models(names, data, given, console.reporter())
        print_line(console, to_json(result) if json else "\n".join(map(printable, _comparison(result))))
        return 0


def _comparison(result: dict[str, Any]) -> Iterator[str]:
    if result["examples"]:
        yield "Where they differ most:"
    for example in result["examples"]:
        yield f"  {short_path(example['where'])}: {example['label'][:_WIDTH]}"
        yield from (
            f"    {each['model']} ({each['score']:.3g}): {each['output'][:_WIDTH]}"
            for each in example["outputs"]
        )
    yield f"{result['metric']}, with 95% intervals by resampling each {result['resampled_by']}:"
    for each in result["models"]:
        yield f"  {each['model']}: {each['score']:.4g} ({each['low']:.4g} to {each['high']:.4g})"
    for each in result["pairs"]:
        yield (
            f"  {each['a']} minus {each['b']}: {each['difference']:+.3g} ({each['low']:+.3g} to "
            f"{each['high']:+.3g}), p = {each['p']:.2g}"
        )
    yield result["verdict"]
