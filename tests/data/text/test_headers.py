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
        ("Farsi", "fa"),
        ("Mandarin", "cmn"),
        ("Kichwa", "qug"),
        ("Swahili", "sw"),
        ("Francais", "fr"),
        ("Tonga (Zambia)", "toi"),
        ("English (US)", "en-US"),
        ("English - UK", "en-GB"),
        ("Chinese (Simplified)", "zh-Hans"),
        ("Spanish (Latin America)", "es-419"),
        ("es_419", "es_419"),
        ("en (English)", "en"),
        ("German [de]", "de"),
        ("Swedish (sv)", "sv"),
        ("German (checked)", "de"),
        ("English is hard", None),
        ("German.", None),
        ("", None),
    ],
)
def test_a_language_is_known_by_its_name_in_any_language(header, code):
    assert header_language(header) == code
