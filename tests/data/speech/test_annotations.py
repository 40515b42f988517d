"""ELAN, Praat, subtitle and Parquet files as training data, and data.columns."""

from contextlib import suppress

import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st

from surefit import SurefitError
from surefit.api.settings import training_settings
from surefit.core.reporter import Reporter
from surefit.core.resolve import Layer
from surefit.data.speech import SpeechReader
from surefit.data.speech.tiers import read_document
from surefit.data.splits import hold_out
from surefit.media.annotations import Annotation, Tier, elan, textgrid
from tests.data.speech.annotated import noise, write_eaf, write_textgrid

ANN = [(0.5, 2, 'say "hi"'), (3, 4.5, "ñuka shuti")]
BO = [(1.5, 2.5, "me too"), (6, 7, "")]


def opened(source, need=("transcript",), split="train", **keys):
    events, values = [], {key.replace("__", "."): value for key, value in keys.items()}
    data = training_settings(["asr"], Layer({"data.train": source, **values})).data
    corpus = SpeechReader(data, Reporter(events.append), need).read(source, split)
    return corpus, " ".join(event.get("text") or event["id"] for event in events)


def rows(corpus):
    assert not corpus.faults
    return [(clip.offset, round(clip.offset + clip.duration, 3), clip.transcript) for clip in corpus.clips()]


def test_the_only_tier_with_times_is_taken_and_that_is_said(tmp_path):
    noise(tmp_path / "talk.wav")
    write_eaf(tmp_path / "talk.eaf", {"default": ANN}, {"Spanish": ("default", ["di hola", "me llamo"])})
    (tmp_path / "notes.tsv").write_text("start\tend\n1\t2\n", encoding="utf-8")
    corpus, told = opened(tmp_path)
    assert rows(corpus) == ANN and "'default' is taken as the transcript" in told
    with pytest.raises(
        SurefitError, match=r"(?s)'Spanish' \(2 texts, such as 'di hola'\).*data.translation_tier"
    ):
        opened(tmp_path, ("translation",))
    corpus, _ = opened(tmp_path, ("translation",), data__translation_tier="Spanish")
    assert [(clip.transcript, clip.translation) for clip in corpus.clips()][1] == ("ñuka shuti", "me llamo")


def test_tiers_by_speaker_are_asked_for_and_each_keeps_its_own_translations(tmp_path):
    noise(tmp_path / "talk.wav")
    refs = {
        f"ref@{name}": [(*span[:2], f"t.{n}") for n, span in enumerate(spans)]
        for name, spans in (("A", ANN), ("B", BO))
    }
    children = {
        "tx@A": ("ref@A", ["a1", "a2"]),
        "tx@B": ("ref@B", ["b1", ""]),
        "ft@A": ("ref@A", ["A1", "A2"]),
        "ft@B": ("ref@B", ["B1", ""]),
    }
    file = write_eaf(tmp_path / "talk.eaf", refs, children)
    for keys, cause in (({}, "plainly the transcript"), ({"data__tier": "tx@C"}, "no tier is called tx@C")):
        with pytest.raises(SurefitError, match=f"(?s){cause}.*'tx@B'.*data.tier="):
            opened(file, **keys)
    corpus, told = opened(file, ("translation",), data__tier="tx@*")
    found = [(clip.speaker, clip.transcript, clip.translation) for clip in corpus.clips()]
    assert found == [("tx@A", "a1", "A1"), ("tx@A", "a2", "A2"), ("tx@B", "b1", "B1")]
    assert "spans-overlap" in told and "empty annotations of the tier 'tx@B'" in told


def test_a_tier_that_only_numbers_the_sentences_is_no_transcript(tmp_path):
    noise(tmp_path / "talk.wav")
    with pytest.raises(SurefitError, match="tier-ambiguous"):
        opened(write_eaf(tmp_path / "talk.eaf", {"ref": [(0, 1, "story.001")]}, {"tx": ("ref", ["once"])}))


@pytest.mark.parametrize(
    ("link", "name"),
    [
        ("file:///C:/Users/x/My%20Talk.wav", "My Talk.wav"),
        ("file:///gone/My Talk.mp4", "audio/my talk.flac"),
        ("file://server/share/gone.wav", "session.wav"),
    ],
)
def test_stale_links_are_resolved_and_the_origin_is_added(tmp_path, link, name):
    file = write_eaf(tmp_path / "work" / "session.eaf", {"default": ANN}, link=link, origin=1000)
    with pytest.raises(SurefitError, match=r"its recording .* was not found"):
        opened(file)
    sound = noise(tmp_path / "work" / name)
    corpus, told = opened(file)
    assert corpus.clip(0).path == sound and rows(corpus)[0][:2] == (1.5, 3) and sound.name in told


@pytest.mark.parametrize(("form", "encoding"), [("long_textgrid", "utf-16"), ("short_textgrid", "utf-8-sig")])
def test_textgrids_in_both_forms(tmp_path, form, encoding):
    noise(tmp_path / "talk.wav")
    file = write_textgrid(tmp_path / "talk.TextGrid", {"ann": ANN}, form)
    file.write_bytes(file.read_text(encoding="utf-8").replace("\n", "\r\n").encode(encoding))
    assert rows(opened(file)[0]) == ANN
    file.write_bytes(file.read_bytes()[:-100])
    with pytest.raises(SurefitError, match=r"talk.TextGrid:\d+: this is not a whole TextGrid"):
        opened(file)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        (
            "talk.en.srt",
            '1\n00:00:00,500 --> 00:00:02,000\n<i>say</i>\n"hi"\n2\n0:00:02.5 --> 0:00:03.0\n[music]\n\n'
            "3\n00:00:03,000 --> 00:00:04,500\n- ñuka shuti\n",
        ),
        (
            "talk.vtt",
            "WEBVTT\n\nNOTE hello\n\n00:00.500 --> 00:02.000 line:0\n<v Ann>say &quot;hi&quot;\n\n"
            "id\n00:03.000 --> 00:04.500\n<v Ann>♪ ñuka shuti\n",
        ),
    ],
)
def test_subtitles_give_only_what_is_said(tmp_path, name, content):
    noise(tmp_path / "talk.wav")
    (tmp_path / name).write_text(content, encoding="utf-8")
    corpus, told = opened(tmp_path)
    assert rows(corpus) == ANN and "sound notes" in told


def test_validation_takes_whole_recordings_or_else_one_stretch(tmp_path):
    spans = [(n, n + 0.9, f"line {n}") for n in range(10)]
    for number in range(5):
        noise(tmp_path / f"day{number}" / "talk.wav", seed=number)
        write_eaf(tmp_path / f"day{number}" / "talk.eaf", {"default": spans})
    train, valid = hold_out(corpus := opened(tmp_path)[0])
    heard, held = ({corpus.clip(row).path for row in part.ids} for part in (train, valid))
    assert len(held) == 1 and len(heard) == 4
    hold_out(corpus, (notes := []).append)
    assert notes == [
        "Held out for validation, and not trained on: 1 whole recording (talk.wav). --valid chooses others."
    ]
    assert hold_out(opened(tmp_path / "day0")[0])[1].ids.tolist() == [9]


@given(
    st.lists(
        st.text(st.characters(exclude_categories=["Cs", "Cc"]) | st.sampled_from('"\n!<&'), min_size=1),
        min_size=1,
        max_size=4,
    )
)
def test_any_text_survives_being_written_and_read(tmp_path_factory, texts):
    texts = [f"a{text}a".replace("\ufffe", "").replace("\uffff", "") for text in texts]
    tiers = [Tier('x "y"', [Annotation(text, n, n + 0.5) for n, text in enumerate(texts)])]
    folder = tmp_path_factory.mktemp("written")
    for name, content in (
        ("a.eaf", elan.render(tiers, None, folder)),
        ("a.TextGrid", textgrid.render(tiers, 9)),
    ):
        (folder / name).write_bytes(content.encode())
        [tier] = read_document(folder / name, "utf-8", None).tiers
        assert tier.name == 'x "y"' and tier.texts == texts


@given(
    st.sampled_from(["a.eaf", "a.TextGrid"]),
    st.integers(0, 1500),
    st.integers(0, 40),
    st.sampled_from([b"", b'"', b"-", b"9" * 400, b"<"]),
)
def test_a_damaged_file_is_read_or_refused(tmp_path_factory, name, at, length, put):
    folder = tmp_path_factory.mktemp("damaged")
    noise(folder / "a.wav", 5)
    file = (write_eaf if name == "a.eaf" else write_textgrid)(folder / name, {"ann": ANN})
    content = file.read_bytes()
    file.write_bytes(content[:at] + put + content[at + length :])
    with suppress(SurefitError):
        assert len(opened(file)[0]) <= 5


def test_entities_are_refused_unread(tmp_path):
    noise(tmp_path / "a.wav")
    file = write_eaf(tmp_path / "a.eaf", {"ann": [(0, 1, "SECRET")]})
    head, rest = file.read_text(encoding="utf-8").split("\n", 1)
    doctype = f'<!DOCTYPE x [<!ENTITY e SYSTEM "{(tmp_path / "a.wav").as_uri()}">]>'
    file.write_text(head + doctype + rest.replace("SECRET", "&e;"), encoding="utf-8")
    with pytest.raises(SurefitError, match="annotations-unreadable"):
        opened(file)


def test_parquet_shards_with_their_audio_inside(tmp_path):
    sounds = [noise(tmp_path / "source" / f"{n}.flac", n + 1, n).read_bytes() for n in range(3)]
    (folder := tmp_path / "set" / "data").mkdir(parents=True)
    for n, name in enumerate(("train-00000-of-00002", "train-00001-of-00002", "validation-00000-of-00001")):
        row = {
            "id": n,
            "audio": {"bytes": sounds[n], "path": "../x.flac"},
            "sentence": f"text {n}",
            "orth": f"orth {n}",
            "start": 50.0,
        }
        pyarrow.parquet.write_table(pyarrow.Table.from_pylist([row]), folder / f"{name}.parquet")
    corpus, _ = opened(tmp_path / "set")
    assert [clip.transcript for clip in corpus.clips()] == ["text 0", "text 1"] and corpus.sizes.tolist() == [
        1,
        2,
    ]
    assert (
        opened(tmp_path / "set", split="valid", data__columns="transcript=orth")[0].clip(0).transcript
        == "orth 2"
    )
    (folder / "train-00001-of-00002.parquet").write_bytes(b"version https://git-lfs")
    with pytest.raises(SurefitError, match="not a Parquet file"):
        opened(tmp_path / "set")


@pytest.mark.parametrize(
    ("header", "keys"),
    [
        ("son,text,orth\n", {"data__columns": "{transcript: orth, path: son}"}),
        ("son,text,orth\n", {"data__columns__transcript": "Orth", "data__columns__path": "son"}),
        ("", {"data__columns": {"path": 1, "transcript": 3}}),
    ],
)
def test_columns_are_named_by_header_or_number(tmp_path, header, keys):
    noise(tmp_path / "a.wav", 1)
    (table := tmp_path / "t.csv").write_text(f"{header}a.wav,phonetic,spelt\n", encoding="utf-8")
    assert opened(table, **keys)[0].clip(0).transcript == "spelt"
    with pytest.raises(SurefitError, match="no column called 'ortho'"):
        opened(table, data__columns={"transcript": "ortho"})


def test_real_files(real_data):
    corpus, _ = opened(real_data / "kichwa_elan", ("translation",), data__translation_tier="Spanish")
    lines = (real_data / "kichwa_elan" / "sentences.tsv").read_text(encoding="utf-8").splitlines()[1:]
    assert rows(corpus) == [
        (float(start), float(end), text) for start, end, text in (line.split("\t") for line in lines)
    ]
    assert (
        opened(real_data / "kichwa_elan", data__tier="FORM")[0]
        .clip(1)
        .transcript.startswith("Sarun punchakunapika")
    )
    for folder, tier, count in (
        ("long", "word", 4),
        ("long_elan", "phrase", 1),
        ("short", "word", 4),
        ("long_utf16", "word", 4),
        ("two_speakers", "*", 7),
    ):
        assert len(rows(opened(real_data / "textgrid" / folder, data__tier=tier)[0])) == count
