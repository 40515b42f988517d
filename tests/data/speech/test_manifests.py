import json
import sys
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from surefit.core.problems import SurefitError
from surefit.data.speech import recordings
from surefit.data.speech.locate import Locator
from surefit.data.speech.times import parse_seconds
from tests.media.sounds import (
    Listener,
    fault_places,
    pitch_of,
    read,
    save_sound,
    save_text,
    staircase,
    tone,
    transcripts,
)


@pytest.fixture
def manifest(tmp_path):
    save_sound(tmp_path / "wavs" / "a1.wav", staircase(4, 8000))
    save_sound(tmp_path / "wavs" / "a2.wav")
    return lambda text: save_text(tmp_path / "list.csv", text)


@pytest.mark.parametrize(
    "text",
    [
        '{"audio_filepath": "wavs/a1.wav", "duration": 4.0, "text": "hi there"}',
        "audio_file|text|speaker_name\nwavs/a1.wav|hi there|ana",
        "file_name,transcription\nwavs/a1.wav,hi there",
        "ID,duration,wav,spk_id,wrd\nu1,4.0,$data_root/wavs/a1.wav,ana,hi there",
        '{"u1": {"wav": "{data_root}/wavs/a1.wav", "length": 4, "words": "hi there"}}',
        "id\taudio\tn_frames\ttgt_text\tspeaker\nu1\twavs/a1.wav\t398\thi there\tana",
        "wav_filename,wav_filesize,transcript\nwavs/a1.wav,64044,hi  there",
        "id|text\na1|hi there",
        "wavs/a1.wav\thi there",
        "hi there,wavs/a1.wav",
        "a1|hi there",
        "a1||hi there",
        "a1|hi there|",
        "a1|Hi, 2 there|hi there",
        "wavs/a1.wav|7|hi there\nwavs/a2.wav|7|and so on",
        "wavs/a1.wav|hi there|ana\nwavs/a2.wav|and so on|ana",
    ],
)
def test_other_toolkits_manifests_are_understood(manifest, text):
    corpus = read(manifest(text))
    assert (transcripts(corpus)[0], corpus.clip(0).path.name, corpus.sizes[0]) == ("hi there", "a1.wav", 4)


@pytest.mark.parametrize(
    "text",
    ["a1.wav|hello there|hola amigo\na2.wav|good day|buen día", "archivo,frase\na1.wav,hola\na2.wav,sí"],
)
def test_columns_are_not_guessed_when_in_doubt(manifest, text):
    with pytest.raises(SurefitError, match="Start the table with a header row"):
        read(manifest(text))


def test_a_table_that_mixes_splits_gets_a_warning(manifest):
    listener = Listener()
    read(manifest("path,text,split\na1.wav,a,train\na2.wav,b,test"), reporter=listener)
    assert [problem["cause"][-11:] for problem in listener.problems] == ["test, train"]


def test_need_decides_which_texts_must_be_there(manifest):
    table = manifest("audio\tsrc_text\ttgt_text\na1.wav\thello\thola\na2.wav\t\tadiós\na2.wav\tbye\t")
    assert fault_places(read(table)) == {"list.csv:3": "text-empty"}
    corpus = read(table, need=("translation",))
    assert fault_places(corpus) == {"list.csv:4": "text-empty"}
    assert corpus.clip(0)[3:5] == ("hello", "hola")
    with pytest.raises(SurefitError, match="no translation column"):
        read(manifest("path,text\na1.wav,hello"), need=("transcript", "translation"))


@pytest.mark.parametrize(
    "written",
    [
        "wavs\\a1.wav",
        ".\\WAVS\\A1.WAV",
        "a1.wav",
        "C:\\Users\\ana\\corpus\\wavs\\a1.wav",
        "file:///D:/wavs/a1.wav",
        "/content/drive/corpus/wavs/a1.wav",
        "{here}/wavs/a1.wav",
        "../{name}/wavs/a1.wav",
    ],
)
def test_paths_from_other_machines_are_found(manifest, tmp_path, written):
    corpus = read(manifest(f"path,text\n{written.format(here=tmp_path, name=tmp_path.name)},hi"))
    assert corpus.faults == {}
    assert corpus.clip(0).path.samefile(tmp_path / "wavs" / "a1.wav")


@pytest.mark.parametrize(("on_disk", "in_table"), [("NFC", "NFD"), ("NFD", "NFC")])
def test_accents_match_however_they_are_composed(tmp_path, on_disk, in_table):
    save_sound(tmp_path / unicodedata.normalize(on_disk, "José/canción.wav"))
    corpus = read(
        save_text(tmp_path / "t.csv", unicodedata.normalize(in_table, "path,text\nJosé/canción.wav,sí"))
    )
    assert transcripts(corpus) == ["s\u00ed"]
    assert len(corpus.audio(0, 8000)) == 4000


def test_the_tables_folder_comes_first_and_a_mix_of_folders_is_pointed_out(tmp_path, monkeypatch):
    save_sound(tmp_path / "train" / "1.wav", tone(1))
    for name in ("1.wav", "2.wav"):
        save_sound(tmp_path / "test" / name, tone(2))
    monkeypatch.chdir(tmp_path / "test")
    listener = Listener()
    corpus = read(save_text(tmp_path / "train" / "t.csv", "path,text\n1.wav,a\n2.wav,b"), reporter=listener)
    assert corpus.sizes.tolist() == [1, 2]
    assert [problem["id"] for problem in listener.problems] == ["audio-folder-differs"]


def test_a_missing_file_gets_a_suggestion_and_is_never_swapped_for_another(manifest):
    corpus = read(manifest("path,text\nwavs/a1.mp3,a\nwavs/aa2.wav,b\nother/a1.wav,c"))
    assert set(fault_places(corpus).values()) == {"data-path-missing"}
    assert corpus.faults[0].fix.endswith("is a1.wav.")
    assert corpus.faults[1].fix.endswith("is a2.wav.")
    assert "Its folder was not found" in corpus.faults[2].fix


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("offset;duration", "2.25;0.5"),
        ("Start (s);End (s)", "2,25;2,75"),
        ("start_ms;end_ms", "2250;2750"),
        ("start_ms;end_ms", "2250 ms;2750ms"),
        ("start_ms;end_ms", "0:02.250;2.75 s"),
        ("Begin Time - hh:mm:ss.ms;End Time - hh:mm:ss.ms", "00:00:02.250;00:00:02.750"),
        ("start;end;duration", "2.25 s;2750 ms;1"),
    ],
)
def test_a_span_is_cut_out_however_it_is_written(manifest, header, cells):
    corpus = read(manifest(f"path;text;{header}\na1.wav;hi;{cells}"))
    assert (corpus.clip(0).offset, corpus.clip(0).duration, corpus.sizes[0]) == (2.25, 0.5, 0.5)
    assert pitch_of(corpus.audio(0, 16000), 16000) == 500


@pytest.mark.parametrize(
    ("duration", "warned"), [(3.6, 0), (5, 0), (4000, 0), (32000, 0), ("?", 0), (1.5, 1)]
)
def test_a_duration_alone_never_cuts_or_rejects_a_clip(manifest, duration, warned):
    listener = Listener()
    corpus = read(
        manifest(json.dumps({"path": "a1.wav", "text": "hi", "duration": duration})), reporter=listener
    )
    assert (corpus.faults, corpus.sizes[0], len(corpus.audio(0, 8000))) == ({}, 4, 32000)
    assert [problem["id"] for problem in listener.problems] == ["audio-duration-differs"] * warned


def test_bad_spans_are_faults(manifest):
    spans = ["1,-1", "3,2", "-1,2", "soon,2", ",2", "inf,", "4,5", "3,9", "999999999,"]
    corpus = read(manifest("\n".join(["path,text,start,end", *(f"a1.wav,hi,{span}" for span in spans)])))
    assert corpus.sizes[0] == 3
    ids = [corpus.faults[row].id for row in range(1, 9)]
    assert ids == ["audio-span-invalid"] * 5 + ["audio-span-outside"] * 3


@given(milliseconds=st.integers(0, 10**8), mark=st.sampled_from(".,"))
def test_times_are_parsed_in_every_notation(milliseconds, mark):
    seconds, fraction = divmod(milliseconds, 1000)
    grouped = f"{seconds:,}".replace(",", "." if mark == "," else ",")
    for whole in (seconds, grouped, f"{seconds // 3600}:{seconds // 60 % 60:02}:{seconds % 60:02}"):
        assert parse_seconds(f"{whole}{mark}{fraction:03}") == pytest.approx(milliseconds / 1000)


def test_predict_takes_files_folders_patterns_and_lists_in_order(tmp_path):
    two, ten, inner = (save_sound(tmp_path / "in" / name) for name in ("2.wav", "10, b.WAV", "x/1.flac"))
    save_text(tmp_path / "in" / "._2.wav", "left by macOS")
    listing = save_text(
        tmp_path / "list.txt", f'# mine\r\n"{ten}"\r\n\r\nin\\2.wav\r\ngone.wav\r\n', "utf-16"
    )
    table = save_text(tmp_path / "t.csv", "text;path\nhi;in/x/1.flac\n")
    scp = save_text(tmp_path / "wav.scp", "u1 in/2.wav\n")
    inputs = [inner, tmp_path / "in", listing, table, scp, tmp_path / "in" / "2.*"]
    expected = [inner, two, ten, inner, ten, two, tmp_path / "gone.wav", inner, two, two]
    assert audio_inputs(list(map(str, inputs))) == expected


@pytest.mark.skipif(sys.platform == "win32", reason="making a link needs a privilege there")
def test_a_linked_folder_of_audio_is_read_once_even_if_links_form_a_loop(tmp_path):
    save_sound(tmp_path / "disk" / "1.wav")
    (tmp_path / "in").mkdir()
    (tmp_path / "in" / "more").symlink_to(tmp_path / "disk")
    (tmp_path / "disk" / "back").symlink_to(tmp_path / "in")
    assert audio_inputs([str(tmp_path / "in")]) == [tmp_path / "in" / "more" / "1.wav"]


@pytest.mark.parametrize("name", ["Smith, John.wav", "a;b.wav"])
def test_a_list_is_not_split_at_commas_in_its_names(tmp_path, name):
    path = save_sound(tmp_path / name)
    assert audio_inputs([str(save_text(tmp_path / "list.txt", f"{name}\n"))]) == [path]


def test_predict_refuses_all_absent_inputs_together(tmp_path):
    save_sound(tmp_path / "talk.wav")
    (tmp_path / "empty").mkdir()
    with pytest.raises(SurefitError) as caught:
        audio_inputs([str(tmp_path / "tolk.wav"), str(tmp_path / "empty")])
    assert [problem.id for problem in caught.value.problems] == ["data-path-missing", "empty-dataset"]
    assert "talk.wav?" in caught.value.problems[0].fix


def test_a_common_voice_clip_that_was_converted_is_found_as_wav(tmp_path):
    (tmp_path / "clips").mkdir()
    for name in ("a.wav", "b.wav", "b.mp3"):
        (tmp_path / "clips" / name).touch()
    found = [Locator().find(tmp_path / "train.tsv", name) for name in ("a.mp3", "b.mp3", "c.mp3", "a.flac")]
    assert [file and file.name for file in found] == ["a.wav", "b.mp3", None, None]


def audio_inputs(inputs):
    return [recording.path for recording in recordings(inputs)]
