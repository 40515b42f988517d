"""Each kind of model behind a real server, with OpenAI's client and in a real browser."""

import base64
import io
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
import soundfile
from PIL import Image

import surefit
from surefit.media.video import VideoWriter
from surefit.server import limits
from tests.contract.case import load_case
from tests.server.serving import Server
from tests.support import Here, wait_for
from tests.tasks.pose.test_lab import one_animal

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("serve")]
openai = pytest.importorskip("openai")
PHONE = {"width": 360, "height": 700}


def trained(case, folder, **more):
    case = load_case(case)
    settings = {**case.prepare(folder), "train.steps": 1, "eval.limit": 1, "run.out": folder / "run", **more}
    return Here(case.task, settings).train().run.path


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("there is no chromium")
    with playwright.sync_playwright() as driver:
        microphone = ["--use-fake-device-for-media-stream", "--use-fake-ui-for-media-stream"]
        yield (launched := driver.chromium.launch(executable_path=chromium, args=microphone))
        launched.close()


@contextmanager
def page_of(browser, url, name):
    """On a phone's screen. SUREFIT_SCREENSHOTS names a folder in which to keep how it ends up."""
    context = browser.new_context(viewport=PHONE, permissions=["clipboard-read", "clipboard-write"])
    page, asked, errors = context.new_page(), [], []
    page.on("request", lambda request: asked.append(request.url))
    page.on("pageerror", lambda error: errors.append(error))
    page.goto(url)
    page.locator("#model:not(:empty)").wait_for()
    yield page
    assert page.locator("html").evaluate("page => page.scrollWidth") <= PHONE["width"]
    assert not errors and all(
        each.removeprefix("blob:").startswith(("http://127.0.0.1:", "data:")) for each in asked
    )
    if folder := os.environ.get("SUREFIT_SCREENSHOTS"):
        page.screenshot(path=Path(folder, f"{name}.png"), full_page=True)
    context.close()


def drop(page, name, content):
    page.set_input_files("#file", {"name": name, "mimeType": "application/octet-stream", "buffer": content})
    page.locator("#result:visible, #error:visible").wait_for()


def downloaded(page, label):
    with page.expect_download() as download:
        page.get_by_text(label).click()
    return download.value.suggested_filename, Path(download.value.path()).read_bytes()


@pytest.mark.parametrize(("case", "route"), [("asr", "transcriptions"), ("st_transformer", "translations")])
def test_speech(browser, tmp_path, case, route):
    run = trained(case, tmp_path)
    clips = sorted(tmp_path.rglob("*.wav"))[:6]
    expected = surefit.predict(run, clips)
    with Server(run) as server:
        client = openai.OpenAI(base_url=f"{server.url}/v1", api_key="any", max_retries=0)

        def ask(file, **options):
            return getattr(client.audio, route).create(model="whisper-1", file=file, **options)

        with ThreadPoolExecutor(7) as pool:
            bad = pool.submit(ask, ("list.txt", str(clips[0]).encode()))
            assert [each.text for each in pool.map(ask, clips)] == [each["text"] for each in expected]
        assert (
            isinstance(bad.exception(), openai.BadRequestError) and bad.exception().code == "audio-unreadable"
        )
        verbose = ask(clips[0], response_format="verbose_json")
        assert [each.text for each in verbose.segments] == [each["text"] for each in expected[0]["segments"]]
        assert verbose.duration == pytest.approx(soundfile.info(clips[0]).duration, abs=0.01)
        assert ask(clips[0], response_format="vtt").startswith("WEBVTT")
        assert server.ask("/predict", file=("a.wav", clips[0].read_bytes())) == (
            200,
            expected[0] | {"input": "a.wav"},
        )
        if case != "asr":
            return
        soundfile.write(long := io.BytesIO(), np.zeros(1000 * (limits.SECONDS + 1)), 1000, format="FLAC")
        assert server.ask("/predict", file=("a.flac", long.getvalue()))[0] == 413
        with page_of(browser, server.url, "speech") as page:
            drop(page, "bad.wav", b"nothing")
            assert "cannot" in page.inner_text("#error") or "not" in page.inner_text("#error")
            drop(page, "clip.wav", clips[0].read_bytes())
            assert page.locator(".segment span").all_inner_texts() == [
                each["text"] for each in expected[0]["segments"]
            ]
            name, content = downloaded(page, ".eaf")
            assert name == "clip.eaf" and b"ANNOTATION_DOCUMENT" in content
            page.focus("#record")
            page.keyboard.press("Enter")
            page.get_by_text("Recording…").wait_for()
            page.wait_for_timeout(700)
            page.keyboard.press("Enter")
            page.locator("a[download='recording.json']").wait_for()


def test_a_voice(browser, tmp_path):
    with Server(trained("tts", tmp_path)) as server:
        speech = openai.OpenAI(base_url=f"{server.url}/v1", api_key="any", max_retries=0).audio.speech

        def seconds(**options):
            content = speech.create(model="tts-1", voice="alloy", input="ab cd abc", **options).read()
            return soundfile.info(io.BytesIO(content)).duration

        assert seconds(response_format="wav", speed=0.25) > 1.5 * seconds(response_format="flac") > 0
        assert seconds() > 0 and seconds(response_format="opus") > 0
        with pytest.raises(openai.BadRequestError, match="does not transcribe"):
            openai.OpenAI(base_url=f"{server.url}/v1", api_key="any").audio.transcriptions.create(
                model="a", file=b"a"
            )
        with page_of(browser, server.url, "voice") as page:
            page.fill("#text", "ab cd")
            page.keyboard.press("Control+Enter")
            assert wait_for(lambda: page.locator("audio").evaluate("sound => sound.duration > 0"))


def test_text_and_the_guards(browser, tmp_path):
    run = trained("translate", tmp_path, **{"data.langs": "en-hi,hi-en"})
    texts = [f"My house is far {number}." for number in range(8)]
    expected = [each["text"] for each in surefit.predict(run, text=texts, langs="en-hi")]
    with Server(run) as server:

        def translate(q, **more):
            return server.ask("/translate", {"q": q, "source": "en", "target": "hi", **more})

        with ThreadPoolExecutor(8) as pool:
            assert list(pool.map(translate, texts)) == [(200, {"translatedText": each}) for each in expected]
        assert translate(texts[:2], source="auto")[1]["translatedText"] == expected[:2]
        assert (
            translate("<b>Far</b> <code>x</code>", format="html")[1]["translatedText"].count("<code>x</code>")
            == 1
        )
        form = {"Content-Type": "application/x-www-form-urlencoded"}
        assert server.ask("/translate", b"q=My+house+is+far+0.&source=en&target=hi", form)[1] == {
            "translatedText": expected[0]
        }
        refused = [
            translate(None),
            translate("a", target="fr"),
            translate("\ud800"),
            translate([1]),
            server.ask("/translate", b"["),
        ]
        assert [(status, list(body)) for status, body in refused] == [(400, ["error"])] * len(refused)
        assert translate("a" * (limits.CHARACTERS + 1))[0] == 413
        assert server.ask("/predict", {"file": str(tmp_path / "train.en")})[0] == 400
        assert server.ask("/predict", file=("../../a.exe", b"a"))[0] == 415
        assert server.ask("/health", headers={"Host": "example.org"})[0] == 403
        assert server.ask("/predict", {"text": "a"}, {"Origin": "http://example.org"})[0] == 403
        assert server.ask("/predict", b"", {"Content-Length": str(limits.UPLOAD_BYTES + 1)})[0] == 413

        stalled = [server.connect() for _ in range(limits.REQUESTS)]
        for connection in stalled:
            connection.request(
                "POST", "/predict", b"{", {"Content-Type": "application/json", "Content-Length": "9"}
            )
        wait_for(lambda: translate("a")[0] == 503)
        assert server.ask("/health")[0] == 200
        for connection in stalled:
            connection.close()
        wait_for(lambda: translate("a")[0] == 200)

        with page_of(browser, server.url, "text") as page:
            drop(page, "page.md", b"# Far\n\n`<img src=x onerror=alert(1)>`\n")
            assert "<img src=x" in page.inner_text("#shown") and not page.locator("#shown img").count()
            assert downloaded(page, "↓ .md")[0] == "page.md"
            page.fill("#text", "مرحبا بالعالم، كيف الحال؟")
            assert page.locator("#text").evaluate("box => getComputedStyle(box).direction") == "rtl"
            page.keyboard.press("Tab")
            page.keyboard.press("Enter")
            page.locator("a[download='result.txt']").wait_for()
            page.click("#copy")
            assert page.locator("html").evaluate("() => navigator.clipboard.readText()") == page.inner_text(
                ".text"
            )


def test_pose_behind_a_token(browser, tmp_path):
    project = one_animal(tmp_path / "project", lambda n: 1)
    Here(
        "pose", {"model.name": "tiny", "data.train": project, "train.steps": 30, "run.out": tmp_path / "run"}
    ).train()
    picture = project / "labeled-data/0.png"
    with ExitStack() as stack:
        writer = VideoWriter(tmp_path / "a.mp4", Fraction(5), stack)
        for _ in range(3):
            writer.add(np.asarray(Image.open(picture)))
    with Server(tmp_path / "run", "--host", "0.0.0.0") as server:
        upload, key = ("a.png", picture.read_bytes()), {"Authorization": f"Bearer {server.token}"}
        assert [
            server.ask("/predict", headers=each, file=upload)[0]
            for each in ({}, {"Authorization": "Bearer no"})
        ] == [401] * 2
        assert server.ask("/translate", {"q": "a", "api_key": "no"})[0] == 401
        assert (
            server.ask("/predict", headers=key, file=upload)[1]["instances"]
            == surefit.predict(tmp_path / "run", picture)[0]["instances"]
        )
        Image.new("1", (7000, 7000)).save(huge := io.BytesIO(), "png")
        assert server.ask("/predict", headers=key, file=("a.png", huge.getvalue()))[0] == 413
        status, body = server.ask(
            "/predict", {"files": "true"}, key, ("a.mp4", (tmp_path / "a.mp4").read_bytes())
        )
        assert (status, [each["frame"] for each in body["results"]]) == (200, [0, 1, 2])
        assert base64.b64decode(body["files"]["predicted-upload-dlc.csv"]).count(b"\n") == 6
        status, body = server.ask("/predict", headers=key, file=("a.mp4", b"no video"))
        assert status == 400 and "surefit-" not in body["error"]
        with page_of(browser, f"{server.url}/#token={server.token}", "pose") as page:
            drop(page, "a.mp4", (tmp_path / "a.mp4").read_bytes())
            assert wait_for(lambda: page.locator("video").evaluate("video => video.videoWidth")) == 64
            drop(page, "a.png", picture.read_bytes())
            assert wait_for(lambda: page.locator("#shown img").evaluate("image => image.naturalWidth")) == 64
