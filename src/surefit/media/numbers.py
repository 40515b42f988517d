"""Numbers, amounts of money and dates as words, by the Unicode CLDR's rules for each language."""

import datetime
import re
from contextlib import suppress
from decimal import Decimal
from functools import cache

import langcodes
from babel import Locale, UnknownLocaleError, dates, numbers
from babel.units import format_unit
from unicode_rbnf import FormatPurpose, RbnfEngine
from unicode_rbnf.engine import RbnfError

from surefit.media.scripts import ascii_digits

_LONGEST_NUMBER = 15
_DATE = re.compile(r"(?<![\d./-])(\d{4}-\d\d-\d\d|\d\d?([./])\d\d?\2\d{4})(?![./-]?\d)")
_CURRENCIES = {"$": "USD", "€": "EUR", "£": "GBP", "¥": "JPY", "₹": "INR", "₽": "RUB", "₩": "KRW", "₦": "NGN"}
_SIGN = f"[{''.join(_CURRENCIES)}]"
_ENGLISH_ORDINAL = r"(?:st|nd|rd|th)\b"


class NumberSpeller:
    def __init__(self, rules: RbnfEngine, locale: Locale) -> None:
        self._rules, self._locale = rules, locale
        self._point, group = numbers.get_decimal_symbol(locale), numbers.get_group_symbol(locale)
        group = r"\s" if group.isspace() else re.escape(group)
        digits = rf"(?:\d{{1,3}}(?:{group}\d{{3}})+(?!\d)|\d+)(?:{re.escape(self._point)}\d+)?"
        suffix = f"|{_ENGLISH_ORDINAL}" if locale.language == "en" else ""
        self._amount = re.compile(
            rf"((?<!\S)[-−])?(?:({_SIGN}) ?)?({digits})( ?{_SIGN}(?! ?\d)| ?%{suffix})?"
        )

    def __call__(self, text: str) -> str:
        text = ascii_digits(text)
        return self._amount.sub(self._amount_in_words, _DATE.sub(self._date, text))

    def _date(self, found: re.Match[str]) -> str:
        with suppress(ValueError, IndexError):
            is_iso = "-" in found[0]
            day = (
                datetime.date.fromisoformat(found[0]) if is_iso else dates.parse_date(found[0], self._locale)
            )
            return dates.format_date(day, "long", self._locale)
        return found[0]

    def _amount_in_words(self, found: re.Match[str]) -> str:
        minus, sign, written, unit = (part.strip() for part in found.groups(default=""))
        whole, _, fraction = (re.sub(r"\D", "", part) for part in written.partition(self._point))
        is_code = len(whole + fraction) > _LONGEST_NUMBER or (len(whole) > 1 and whole[0] == "0")
        if is_code:
            words = " ".join(self._words(Decimal(digit)) for digit in whole + fraction)
        else:
            value = Decimal(f"{'-' * bool(minus)}{whole}.{fraction or 0}")
            is_year = not (minus or sign or unit) and written == whole and 1100 <= value < 2000
            purpose = FormatPurpose.ORDINAL if unit.isalpha() else FormatPurpose.YEAR if is_year else None
            words = self._words(value, purpose)
            if currency := _CURRENCIES.get(sign or unit):
                words += f" {numbers.get_currency_name(currency, value.normalize(), self._locale)}"
        if unit == "%":
            words = format_unit(words, "concentr-percent", locale=self._locale)
        text, (start, end) = found.string, found.span()
        return " " * text[start - 1 : start].isalpha() + words + " " * text[end : end + 1].isalnum()

    def _words(self, value: Decimal, purpose: FormatPurpose | None = None) -> str:
        number = int(value) if value == int(value) else value
        for each in (purpose or FormatPurpose.CARDINAL, FormatPurpose.CARDINAL):
            with suppress(RbnfError, ValueError):
                return self._rules.format_number(number, each).text.replace("-", " ").replace("\u00ad", "")
        return str(number)


@cache
def number_speller(language: str | None) -> NumberSpeller | None:
    """None for a language without such rules."""
    if not language or not langcodes.tag_is_valid(language):
        return None
    code = langcodes.Language.get(language).prefer_macrolanguage()
    name = {"nb": "no"}.get(code.language or "", code.language)
    if name not in RbnfEngine.get_supported_languages():
        return None
    for locale in (f"{name}_{code.territory}" if code.territory else name, name):
        with suppress(UnknownLocaleError):
            return NumberSpeller(RbnfEngine.for_language(name or ""), Locale.parse(locale))
    return None
