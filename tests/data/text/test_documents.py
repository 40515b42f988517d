"""Documents keep their form, whatever the model writes."""

import random
import re
from collections import Counter
from html.parser import HTMLParser

import polib
import pytest
from hypothesis import given
from hypothesis import strategies as st
from lxml import etree
from markdown_it import MarkdownIt

from surefit.data.text.formats import DOCUMENTS
from surefit.data.text.languages import parse_directions
from surefit.data.text.segments import Job, Segment, written
from surefit.media.sentences import sentence_starts
from surefit.tasks.text.paragraphs import Paragraphs

HOSTILE = "<script>x</script> *a* [b](c) `d` &amp; %s {e} --> | # 100% \\"


def scrambled(text):
    words = re.findall(r"[^\W\d]+", text.upper())
    random.Random(text).shuffle(words)
    return " ".join(words[: len(text) % 7 + 1])


MODELS = {
    "copy": str,
    "upper": str.upper,
    "scramble": scrambled,
    "hostile": lambda text: f"1. {text} {HOSTILE}",
}


def paragraphs(model, asked=None, longest=200):
    def search(texts):
        (asked if asked is not None else []).extend(texts)
        return [[{"text": model(text), "score": None}] for text in texts]

    return Paragraphs(search, lambda text: len(text) <= longest, True)


def line(text, model, **options):
    return written(paragraphs(model, **options).translate([Segment([text], "")])[0][0].pieces)


def translated(path, model, langs="en-de", asked=None):
    def translate(segments):
        return [best.pieces for best, *_ in paragraphs(model, asked).translate(segments)]

    def warn(problem):
        assert problem.id == "language-tag-wrong", problem

    return DOCUMENTS[path.suffix](path, Job(translate, parse_directions([langs])[0], None, warn))


def saved(folder, name, text):
    (folder / name).write_bytes(text.encode())
    return folder / name


@pytest.mark.parametrize(
    "sentences",
    [
        ["Dr. Lee paid $3.50, e.g. for tea.  ", '"Why?" he asked. ', "Nobody knew"],
        ["Am 3. Mai kam er. ", "Es war z.B. kalt!"],
        ["我来了。", "你呢？", "好"],
        ["वह आया। ", "ठीक है।"],
        ["هل أتيت؟ ", "نعم."],
        ["all in lower case. ", "it still ends."],
    ],
)
def test_sentences_in_any_script(sentences):
    assert sentence_starts("".join(sentences)) == [
        len("".join(sentences[:n])) for n in range(1, len(sentences))
    ]


def test_spacing_is_kept_and_nothing_is_dropped():
    assert line("One.  Two!\n\nThree", str.upper) == "ONE.  TWO!\n\nTHREE"
    assert line("我来了。你呢？", lambda text: "Hi.") == "Hi. Hi."
    asked, text = [], "a long clause, " * 40 + "end"
    assert line(text, str.upper, asked=asked, longest=50) == text.upper() and max(map(len, asked)) <= 50
    assert line("Left alone.", lambda text: "") == "Left alone."


def test_placeholders_move_with_the_grammar_unless_their_order_counts():
    def backwards(text):
        return " ".join(text.split()[::-1])

    assert line("%(count)d files in {name}", backwards) == "{name} in files %(count)d"
    assert line("%d files in %s", backwards) == "%d in files %s"
    assert line("You have %d new files.", lambda text: "Du hast neue Dateien.") == "Du hast %d neue Dateien."
    assert line("50% of it, at www.a.org.", str.upper) == "50% OF IT, AT www.a.org."
    plural = "{n, plural, one {# file} other {# files}}"
    assert line(plural, str.upper) == plural.replace("file", "FILE").replace("Es", "ES")


def test_tags_follow_their_words():
    words = {"The red car is here": "Hier ist das Auto, das rote", "red": "Rote."}
    assert line("The <b>red</b> car is here", words.get) == "Hier ist das Auto, das <b>rote</b>"


WORDS = st.sampled_from(["cat", "Dog.", "runs,", "A", "sees", "42", "猫", "it's", "(big)", "Why?", "a_b"])
HOLDERS = st.sampled_from(["%(count)d", "{name}", "%s", "{{ limit }}", "{0}", "https://a.org/x_y?z=1"])


def inline(wrappers, alone):
    leaves = st.lists(WORDS | WORDS | HOLDERS | st.sampled_from(alone), min_size=1, max_size=4).map(" ".join)

    def wrapped(inner):
        return st.lists(
            inner | st.builds(str.format, st.sampled_from(wrappers), inner), min_size=1, max_size=3
        ).map(" ".join)

    return st.recursive(leaves, wrapped, max_leaves=6)


def placeholders(text):
    return Counter(re.findall(r"%\(count\)d|\{name\}|%s|\{\{ limit \}\}|\{0\}|https://a.org/x_y\?z=1", text))


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(text)
        self.close()

    def handle_starttag(self, tag, attrs):
        self.tags.append(f"{tag} {attrs}")

    def handle_endtag(self, tag):
        self.tags.append(f"/{tag}")

    def handle_data(self, data):
        self.text += data


def assert_same_markup(before, after, name):
    before, after = Page(before), Page(after)
    assert sorted(after.tags) == sorted(before.tags)
    assert placeholders(after.text) == placeholders(before.text)
    assert after.text.count("keep(me)") == before.text.count("keep(me)")
    if name == "upper":
        assert after.text.upper().split() == before.text.upper().split() and "cat" not in after.text


@pytest.mark.parametrize("name", MODELS)
@given(
    text=inline(
        ["<b>{}</b>", "<a href='u'>{}</a>", "<i>{}</i>,"],
        ["<code>keep(me)</code>", "<img src=a>", "<br>", "&lt;"],
    )
)
def test_html(tmp_path_factory, name, text):
    page = f"<!doctype html>\n<ul>\n  <li>{text}\n<li translate=no>keep(me)</li></ul><pre>keep(me)</pre>"
    result = translated(saved(tmp_path_factory.getbasetemp(), "a.html", page), MODELS[name]).decode()
    assert_same_markup(page, result, name)
    assert result == page or name != "copy"


@pytest.mark.parametrize("name", MODELS)
@given(
    text=inline(
        ["**{}**", "[{}](u 't')", "_{}_", "{}\nmore"],
        ["`keep(me)`", "![a](b)", "<https://b.org>", "[ref]", "\\*"],
    ),
    block=st.sampled_from(["{}", "# {}", "> - {}", "| x | y |\n|---|---|\n| {} | cat |"]),
)
def test_markdown(tmp_path_factory, name, text, block):
    page = (
        block.format(text.replace("\n", " ") if block[0] in "#|" else text)
        + "\n\n```\nkeep(me)\n```\n\n[ref]: u\n"
    )
    result = translated(saved(tmp_path_factory.getbasetemp(), "a.md", page), MODELS[name]).decode()
    render = MarkdownIt("commonmark").enable(["table", "strikethrough"]).render
    assert_same_markup(render(page), render(result), name)
    assert result == page or name != "copy"


@pytest.mark.parametrize("name", MODELS)
@given(text=inline(['<g id="1">{}</g>'], ['<x id="2"/>', '<ph id="3">keep(me)</ph>', "&amp;"]))
def test_xliff(tmp_path_factory, name, text):
    units = f"<trans-unit><source>{text}</source></trans-unit>"
    units += "<trans-unit><source>a</source><target>b</target></trans-unit>"
    path = saved(
        tmp_path_factory.getbasetemp(),
        "a.xlf",
        f'<xliff version="1.2"><file><body>{units}</body></file></xliff>',
    )
    new, old = etree.fromstring(translated(path, MODELS[name])).iter("trans-unit")
    source, target = (
        re.sub("^<[^>]*>|<[^>]*>$", "", etree.tostring(each, encoding="unicode")) for each in new[:2]
    )
    assert_same_markup(source, target, name)
    assert new[1].get("state") == "needs-review-translation" and (old[1].text, old[1].get("state")) == (
        "b",
        None,
    )
    assert target == source or name != "copy"


@pytest.mark.parametrize("suffix", [".srt", ".vtt"])
@pytest.mark.parametrize("name", MODELS)
def test_a_sentence_that_crosses_cues_is_translated_whole(tmp_path, name, suffix):
    texts = ["<i>This one goes\r\non and on</i>", "over three", "cues. Then", "another.", "- Who?\r\n- Me."]
    times = [f"00:00:0{n},000 --> 00:00:0{n + 1},000" for n in range(len(texts))]
    source = "\ufeff" + "".join(
        f"{n}\r\n{time}\r\n{text}\r\n\r\n" for n, (time, text) in enumerate(zip(times, texts, strict=True))
    )
    asked = []
    result = translated(saved(tmp_path, f"a{suffix}", source), MODELS[name], asked=asked).decode()
    assert {"This one goes on and on over three cues.", "Then another.", "Who?", "Me."} <= set(asked)
    cues = [cue.split("\r\n") for cue in result.strip().split("\r\n\r\n")]
    assert (
        [cue[1] for cue in cues] == times
        and all(cue[2] for cue in cues)
        and result.count("-->") == len(times)
    )
    assert re.findall("<.*?>", result) == ["<i>", "</i>"]
    assert result == source or name != "copy"
    assert [" ".join(cue[2:]) for cue in cues[1:4]] == [
        "OVER THREE",
        "CUES. THEN",
        "ANOTHER.",
    ] or name != "upper"


@pytest.mark.parametrize(
    ("langs", "numbers"), [("en-pl", [1, 2, 5]), ("en-ja", [5]), ("en-ar", [0, 1, 2, 5, 11, 100])]
)
def test_plural_forms_follow_the_target_language(tmp_path, langs, numbers):
    entry = '#, c-format\nmsgid "%d file"\nmsgid_plural "%d files"\nmsgstr[0] ""\nmsgstr[1] ""\n'
    asked = []
    result = translated(saved(tmp_path, "a.po", entry), lambda text: f"{text} at 9%", langs, asked)
    [entry] = catalogue = polib.pofile(result.decode())
    assert [int(text.split()[0]) for text in asked] == numbers
    assert list(entry.msgstr_plural.values()) == [f"%d file{'s' * (n != 1)} at 9%%" for n in numbers]
    assert entry.fuzzy and catalogue.metadata["Plural-Forms"].startswith(f"nplurals={len(numbers)}")


def test_real_documents(real_data):
    folder = real_data / "l10n"
    for path in [*folder.glob("documents/*"), *folder.glob("srt/*")]:
        assert translated(path, str) == path.read_bytes()
        assert translated(path, scrambled) != path.read_bytes()
    for path in folder.glob("xliff*/*"):
        before, after = etree.parse(path), etree.fromstring(translated(path, scrambled))
        old = [etree.tostring(each, with_tail=False) for each in before.iter("{*}target") if each.text]
        assert set(old) <= {etree.tostring(each, with_tail=False) for each in after.iter("{*}target")}
    before, after = (
        polib.pofile(folder / "po/humanize.ja.po"),
        polib.pofile(translated(folder / "po/humanize.ja.po", str.upper, "en-ja").decode()),
    )
    assert list(map(str, after.translated_entries())) == list(map(str, before.translated_entries()))
    assert (len(after.fuzzy_entries()), after.untranslated_entries()) == (16, [])


def test_a_percent_sign_before_the_sources_number_is_not_a_made_up_placeholder():
    assert line("About 50% of us.", lambda _: "Yaklaşık %50'miz %1 burada.") == "Yaklaşık %50'miz burada."
