"""Translation memories, Parquet and compressed files."""

import bz2
import gzip
import lzma
import zipfile
from xml.sax.saxutils import escape

import polib
import pytest
from hypothesis import given
from hypothesis import strategies as st

from surefit import SurefitError
from surefit.core.reporter import Reporter
from surefit.data.splits import Subset, overlap
from surefit.data.text import read_parallel
from surefit.data.text.formats.xliff import drafts
from surefit.data.text.languages import parse_directions
from surefit.data.text.lines import clean

PAIRS = [("One.", "Eins."), ("Two & three.", "Zwei, schön.")]


def read(source, langs="en-de", **options):
    return read_parallel(source, "train", parse_directions(langs.split(",")), None, Reporter(), **options)


def pairs(corpus):
    return [(part.source[line], part.target[line]) for part, line in map(corpus.locate, range(len(corpus)))]


def tmx(*units, head=""):
    def unit(texts):
        return "".join(f'<tuv xml:lang="{code}"><seg>{text}</seg></tuv>' for code, text in texts.items())

    return (
        f"{head}<tmx><header/><body>\n"
        + "".join(f"<tu>{unit(each)}</tu>\n" for each in units)
        + "</body></tmx>"
    )


def write(path, text, encoding="utf-8"):
    path.write_bytes(text.encode(encoding))
    return path


TEXTS = st.text(st.characters(categories=["L", "P", "N", "Zs", "S"]), min_size=1).filter(clean)


@given(st.lists(st.tuples(TEXTS, TEXTS), min_size=1, max_size=4), st.sampled_from(["utf-8", "utf-16"]))
def test_any_text_comes_back_from_tmx(tmp_path_factory, texts, encoding):
    units = ({"DE-de": escape(target), "EN-US": escape(source)} for source, target in texts)
    path = write(
        tmp_path_factory.mktemp("tmx") / "a.tmx",
        tmx(*units, head='<!DOCTYPE tmx SYSTEM "gone.dtd">'),
        encoding,
    )
    assert pairs(read(path)) == [tuple(map(clean, pair)) for pair in texts]


def test_languages_are_picked_by_their_regions_and_markup_is_left_out(tmp_path):
    english = "A <bpt>&lt;b&gt;</bpt>big <hi>red</hi><ept>&lt;/b&gt;</ept> bus"
    path = write(
        tmp_path / "a.tmx",
        tmx({"en": english, "pt-PT": "autocarro", "pt-BR": "ônibus"}, {"en": "no", "pt-BR": "não"}),
    )
    assert pairs(read(path, "en-pt_PT")) == [("A big red bus", "autocarro")]
    assert pairs(corpus := read(path, "pt-BR-en")) == [("ônibus", "A big red bus"), ("não", "no")]
    assert corpus.where(1).endswith("a.tmx:3")
    with pytest.raises(SurefitError, match="its languages are en, pt-PT, pt-BR"):
        read(path)


@pytest.mark.parametrize(("suffix", "module"), [("gz", gzip), ("xz", lzma), ("bz2", bz2)])
def test_compressed_files(tmp_path, suffix, module):
    for code, side in zip(("en", "de"), zip(*PAIRS, strict=True), strict=True):
        (tmp_path / f"train.{code}.{suffix}").write_bytes(module.compress("\n".join(side).encode("utf-16")))
    packed = module.compress(tmx(*({"en": escape(a), "de": b} for a, b in PAIRS)).encode())
    (memory := tmp_path / f"a.tmx.{suffix}").write_bytes(packed)
    assert pairs(read(tmp_path / "train")) == pairs(read(memory)) == PAIRS
    memory.write_bytes(packed[:-20])
    with pytest.raises(SurefitError, match=f"a.tmx.{suffix}: it cannot be unpacked"):
        read(memory)


def test_a_zip_file_is_read_like_a_folder(tmp_path):
    with zipfile.ZipFile(tmp_path / "opus.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("README", "about")
        for code, side in zip(("en", "de", "ids"), [*zip(*PAIRS, strict=True), "12"], strict=True):
            archive.writestr(f"Books.de-en.{code}", "\n".join(side))
    with zipfile.ZipFile(tmp_path / "table.zip", "w") as archive:
        archive.writestr("deep/a.tsv", "en\tde\n" + "".join(f"{a}\t{b}\n" for a, b in PAIRS))
    assert pairs(read(tmp_path / "opus.zip")) == pairs(read(tmp_path / "table.zip")) == PAIRS


def test_bombs_and_entities_are_refused(tmp_path):
    (tmp_path / "a.tsv.gz").write_bytes(gzip.compress(b"a" * 10**7, 6) * 1000)
    with pytest.raises(SurefitError, match="times its size"):
        read(tmp_path / "a.tsv.gz")
    write(tmp_path / "secret", "secret")
    laughs = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9))
    for first in ('"ha"', f'SYSTEM "{(tmp_path / "secret").as_uri()}"'):
        path = write(
            tmp_path / "a.tmx",
            tmx({"en": "&e9;", "de": "&e0;"}, head=f"<!DOCTYPE tmx [<!ENTITY e0 {first}>{laughs}]>"),
        )
        with pytest.raises(SurefitError, match="xml-invalid"):
            read(path)


def test_parquet_as_the_hub_has_it(tmp_path):
    parquet = pytest.importorskip("pyarrow.parquet")
    import pyarrow

    rows = [{"id": 1, "translation": {"de": b, "en": a}} for a, b in PAIRS]
    parquet.write_table(pyarrow.Table.from_pylist(rows), tmp_path / "a.parquet")
    assert pairs(read(tmp_path / "a.parquet")) == PAIRS


def test_only_finished_translations_are_learnt(tmp_path):
    entries = [
        '#, fuzzy\nmsgid "Unsure"\nmsgstr "x"',
        'msgid "Empty"\nmsgstr ""',
        '#~ msgid "Old"\n#~ msgstr "Alt"',
    ]
    entries += [f'msgid "n{n}"\nmsgstr ""\n"w{n}"' for n in range(1500)]
    corpus = read(
        write(tmp_path / "a.po", 'msgid ""\nmsgstr "Language: de\\n"\n\n' + "\n\n".join(entries)), "de-en"
    )
    assert pairs(corpus) == [(f"w{n}", f"n{n}") for n in range(1500)] and corpus.where(1499).endswith(
        f":{14 + 4 * 1499}"
    )
    draft = drafts(PAIRS, parse_directions(["en-de"])[0]).decode()
    assert pairs(read(write(tmp_path / "a.xlf", draft))) == PAIRS
    draft = draft.replace(" state=", ' state-qualifier="mt-suggestion" state=')
    assert pairs(read(write(tmp_path / "a.xlf", draft.replace("Eins.", "Einer.", 1)))) == [("One.", "Einer.")]


def test_a_corpus_in_a_mix_may_lack_a_direction_but_not_hide_which_it_has(tmp_path):
    path = write(tmp_path / "a.tmx", tmx({"en": "One.", "de": "Eins."}))
    assert pairs(read(path, "en-de,en-fr", is_mixed=True)) == PAIRS[:1]
    for source, is_mixed in ((path, False), (write(tmp_path / "a.tsv", "source\ttarget\na\tb\n"), True)):
        with pytest.raises(SurefitError):
            read(source, "en-de,en-fr", is_mixed=is_mixed)


def test_a_validation_sentence_is_reported_whatever_its_translation(tmp_path):
    train = read(write(tmp_path / "a.tmx", tmx({"en": "Two.", "de": "Zwei."}, {"en": "One.", "de": "Eins."})))
    valid = read(
        write(tmp_path / "b.tmx", tmx({"en": "Six.", "de": "Sechs."}, {"en": "One.", "de": "Einer."}))
    )
    problem = overlap(Subset.of(train), Subset.of(valid))
    assert problem.where.endswith("b.tmx:3") and "1 of the 2" in problem.cause and "a.tmx:3" in problem.cause


@pytest.mark.parametrize(
    ("name", "langs", "count"),
    [
        ("tmx/omegat.en-fr.tmx", "en-fr", 25),
        ("tmx/inline.en-fr.tmx", "fr-en", 7),
        ("xliff12/symfony.es.xlf", "en-es", 116),
        ("xliff20/plain.en-fr.xlf", "en-fr", 3),
        ("po", "en-pl", 77),
    ],
)
def test_real_memories(real_data, name, langs, count):
    assert len(read(real_data / "l10n" / name, langs).usable()) == count


def test_the_singular_of_arabic_is_not_its_first_form(real_data):
    found = dict(pairs(read(real_data / "l10n/po/humanize.ar.po", "en-ar")))
    [entry] = (each for each in polib.pofile(real_data / "l10n/po/humanize.ar.po") if each.msgid == "%d day")
    assert (found["%d day"], found["%d days"]) == (entry.msgstr_plural[1], entry.msgstr_plural[3])
