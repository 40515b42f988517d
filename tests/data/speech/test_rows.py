"""Each row gets its own channel, language and span, for training and for `predict` alike."""

import csv
import io
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from surefit.core.problems import SurefitError
from surefit.data.speech import Recording, recordings
from surefit.media.audio import stream_audio
from tests.media.sounds import (
    Listener,
    fault_places,
    pitch_of,
    read,
    save_sound,
    save_text,
    staircase,
    tone,
)

LEFT, RIGHT = 300, 700


def save_call(folder):
    return save_sound(folder / "call.wav", np.stack([tone(2, pitch=LEFT), tone(2, pitch=RIGHT)], axis=1))


def heard(source):
    """Each row's pitch, and the ids of the warnings."""
    listener = Listener()
    corpus = read(source, reporter=listener)
    pitches = [pitch_of(corpus.audio(row, 8000), 8000) for row in corpus.usable()]
    return pitches, [problem["id"] for problem in listener.problems]


def predicted(source):
    sounds = (stream_audio(one.path, 8000, *one[1:4]) for one in recordings([str(source)]))
    return [pitch_of(np.concatenate(list(blocks)), 8000) for blocks in sounds]


@pytest.mark.parametrize(
    ("first", "second"),
    [(0, 1), (1, 2), ("A", "B"), ("left", "Right"), ("L", "R"), (0.0, 1.0), ("ch1", "ch2"), ([0], [1])],
)
def test_each_row_gets_its_channel(tmp_path, first, second):
    save_call(tmp_path)
    rows = [
        {"path": "call.wav", "text": text, "channel": side} for text, side in (("b", second), ("a", first))
    ]
    tables = {
        "t.jsonl": "\n".join(map(json.dumps, rows)),
        "t.csv": f"path;text;Channel\ncall.wav;b;{second}\ncall.wav;a;{first}",
    }
    for name, text in tables.items():
        table = save_text(tmp_path / name, text)
        assert heard(table) == ([RIGHT, LEFT], [])
        assert predicted(table) == [RIGHT, LEFT]
        assert len(set(read(table).contents)) == 2
        (old := read(table)).revert_to_format_1()
        assert (len(set(old.contents)), old.clip(0).channel) == (1, None)


@pytest.mark.parametrize("channel", [1, 2])
def test_a_lone_number_is_a_guess_that_is_told(tmp_path, channel):
    save_call(tmp_path)
    table = save_text(tmp_path / "t.csv", f"path,text,channel\ncall.wav,a,{channel}")
    assert heard(table) == ([RIGHT], ["audio-channel-guessed"])


@pytest.mark.parametrize("cell", ["0", "1", "B", "", "mono", "BBC News"])
def test_a_channel_column_changes_nothing_for_mono_files(tmp_path, cell):
    save_sound(tmp_path / "a.wav")
    table = save_text(tmp_path / "t.csv", f"path,text,channel\na.wav,a,{cell}")
    assert heard(table) == ([440], [])
    assert read(table).contents == read(save_text(tmp_path / "u.csv", "path,text\na.wav,a")).contents


def test_a_wrong_channel_is_a_bad_row(tmp_path):
    save_call(tmp_path)
    rows = "".join(f"call.wav,a,{cell}\n" for cell in ("0", "1", "2", "lfet"))
    table = save_text(tmp_path / "t.csv", "path,text,channel\n" + rows)
    assert fault_places(read(table)) == dict.fromkeys(["t.csv:4", "t.csv:5"], "audio-channel-invalid")
    with pytest.raises(SurefitError, match=r"t\.csv:5: 'lfet' is no channel"):
        recordings([str(table)])


@pytest.mark.parametrize("sides", ["AB", "12", "01"])
def test_kaldi_names_channels_and_languages(tmp_path, sides):
    save_call(tmp_path)
    save_text(tmp_path / "wav.scp", "r1 call.wav\nr2 call.wav\n")
    save_text(tmp_path / "reco2file_and_channel", f"r1 call {sides[1]}\nr2 call {sides[0]}\n")
    save_text(tmp_path / "text", "r1 yes\nr2 no\n")
    assert heard(tmp_path) == ([RIGHT, LEFT], [])
    assert predicted(tmp_path / "wav.scp") == [RIGHT, LEFT]
    save_text(tmp_path / "segments", "u1 r2 0 1\nu2 r1 0 1\nu3 r2 1 2 1\n")
    save_text(tmp_path / "text", "u1 yes\nu2 no\nu3 ja\n")
    save_text(tmp_path / "utt2lang", "u1 en\nu2 en\nu3 German\n")
    assert heard(tmp_path) == ([LEFT, RIGHT, RIGHT], [])
    assert read(tmp_path).languages == {"en": 0, "German": 2}


def test_a_wav_scp_with_tabs_keeps_its_channels(tmp_path):
    save_call(tmp_path)
    save_text(tmp_path / "reco2file_and_channel", "r1 call B\nr2 call A\n")
    assert predicted(save_text(tmp_path / "wav.scp", "r1\tcall.wav\nr2\tcall.wav\n")) == [RIGHT, LEFT]


def test_a_damaged_line_of_a_wav_scp_is_named(tmp_path):
    (tmp_path / "wav.scp").write_bytes(b"r1 a.wav\nr2 b.wav\nr3 c\0.wav\n")
    with pytest.raises(SurefitError, match=r"wav\.scp:3: this line is damaged"):
        recordings([str(tmp_path / "wav.scp")])


@pytest.mark.parametrize("header", ["language", "Lang", "locale", "src_lang", "Language Code"])
def test_each_row_has_its_language(tmp_path, header):
    for name in "abc":
        save_sound(tmp_path / f"{name}.wav")
    table = save_text(tmp_path / "t.csv", f"path,{header},text\na.wav,en,a\nb.wav,Persian,a\nc.wav,,a")
    corpus = read(table)
    assert [clip.language for clip in corpus.clips()] == ["en", "Persian", ""]
    assert [one.language for one in recordings([str(table)])] == ["en", "Persian", ""]
    assert (corpus.languages, len(set(corpus.keys))) == ({"en": 0, "Persian": 1}, 3)


def test_guesses_about_the_audio_are_told_once_and_on_every_start(tmp_path):
    for name in "ab":
        save_sound(tmp_path / f"{name}.wav", np.stack([tone(), -tone()], axis=1))
    save_sound(tmp_path / "c.wav", tone() * 32768, subtype="FLOAT")
    table = save_text(tmp_path / "t.csv", "path,text\nc.wav,c\na.wav,a\nb.wav,b")
    for _ in range(2):
        listener = Listener()
        corpus = read(table, reporter=listener)
        assert [(p["id"], p["where"][-1], p["cause"][-18:]) for p in listener.problems] == [
            ("audio-out-of-range", "2", " (1 row like this)"),
            ("audio-channels-cancel", "3", "(2 rows like this)"),
        ]
        for row in range(3):
            np.testing.assert_allclose(corpus.audio(row, 8000), tone(), atol=1e-4)


def test_spans_with_conflicting_texts_are_named(tmp_path):
    save_sound(tmp_path / "a.wav", staircase(10, 8000))
    rows = ["a.wav,0,1,Same words.", "./a.wav,0.0,1,same words"]
    rows += [f"a.wav,{second},{second + 1},{text}" for text in ("ari", "sí") for second in range(1, 10)]
    listener = Listener()
    read(save_text(tmp_path / "t.csv", "\n".join(["path,start,end,text", *rows])), reporter=listener)
    [problem] = listener.problems
    assert (problem["id"], problem["where"][-8:]) == ("text-conflict", "t.csv:13")
    assert all(words in problem["cause"] for words in ("'sí' here", "'ari' at", "t.csv:4,", "8 more spans"))


def test_predict_takes_each_rows_span(tmp_path):
    path = save_sound(tmp_path / "a.wav", staircase(4, 8000))
    table = save_text(tmp_path / "t.tsv", "path\tstart\tend\na.wav\t2\t3\na.wav\t0\t1\na.wav\t3\t")
    assert predicted(table) == [500, 300, 600]
    assert [one.part for one in recordings([str(table)])][::2] == [
        {"start": 2, "end": 3},
        {"start": 3, "end": None},
    ]
    whole = save_text(tmp_path / "u.csv", "path,duration\na.wav,1")
    assert (recordings([str(whole)]), Recording(path).part) == ([Recording(path)], {})


def test_predicts_problems_are_bounded_with_a_count(tmp_path):
    table = save_text(tmp_path / "t.csv", "path,start,end\n" + "a.wav,2,1\n" * 500)
    for inputs in ([str(table)], [str(tmp_path / "gone" / f"{number}.wav") for number in range(500)]):
        with pytest.raises(SurefitError) as caught:
            recordings(inputs)
        assert len(caught.value.problems) == 21
        assert caught.value.problems[-1].cause.startswith("480 more")


WORDS = st.text("abñя ,;|'\"", min_size=1, max_size=12).map(lambda text: " ".join(f"x{text}x".split()))
ROWS = st.tuples(WORDS, st.integers(0, 1500), st.integers(0, 1), st.sampled_from(["en", "fa", ""]))


@given(
    st.lists(ROWS, min_size=1, max_size=4),
    st.sampled_from(",;\t|"),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from([csv.QUOTE_ALL, csv.QUOTE_MINIMAL]),
    st.permutations(["path", "text", "start_ms", "channel", "lang"]),
)
def test_a_table_gives_back_what_was_written(tmp_path_factory, rows, separator, ending, quoting, header):
    folder, content = tmp_path_factory.getbasetemp() / "written-clips", io.StringIO()
    if not folder.exists():
        save_call(folder)
    writer = csv.DictWriter(content, header, delimiter=separator, lineterminator=ending, quoting=quoting)
    writer.writeheader()
    for text, start, channel, lang in rows:
        writer.writerow(
            {"path": "call.wav", "text": text, "start_ms": start, "channel": "AB"[channel], "lang": lang}
        )
    table = save_text(folder / "t.csv", content.getvalue())
    clips = list(read(table).clips())
    assert [
        (clip.transcript, round(clip.offset * 1000), clip.channel, clip.language) for clip in clips
    ] == rows
    assert recordings([str(table)]) == [Recording(*clip[:3], clip.channel, clip.language) for clip in clips]
