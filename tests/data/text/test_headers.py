import pytest

from surefit.data.text.headers import header_language


@pytest.mark.parametrize(
    ("header", "code"),
    [
        ("Target (German)", "de"),
        ("DEUTSCH", "de"),
        ("Немецкий", "de"),
        ("हिन्दी", "hi"),
        ("Tiếng Việt", "vi"),
        ("Brazilian Portuguese", "pt-BR"),
        ("Chimborazo Highland Quichua", "qug"),
        ("Slovene", "sl"),
        ("Ewe", "ee"),
        ("English is hard", None),
        ("German.", None),
        ("", None),
    ],
)
def test_a_language_is_known_by_its_name_in_any_language(header, code):
    assert header_language(header) == code
