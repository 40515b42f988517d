import pytest

from surefit.core.problems import Problem
from surefit.reporting.page import write_page
from tests.reporting.browser import CHROMIUM, Browser
from tests.reporting.folders import (
    PLAN,
    end,
    evaluation,
    problem,
    start,
    step,
    write_noise,
    write_run,
    write_tones,
)

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="chromium is not on PATH")
MARKUP = """"'></title></svg></pre><b id=loose>{{7*7}}&amp;<img src=none.png><script>window.ran=1</script>"""
PERSIAN = "BBC گزارش داد که او رفت"


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    browser = Browser(tmp_path_factory.mktemp("profile"))
    yield browser
    browser.close()


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    """Every kind of content, with markup wherever a user's text can stand."""
    folder = tmp_path_factory.mktemp("report")
    clip = {"path": str(write_tones(folder / "talk.flac", [300, 900, 500])), "offset": 1, "seconds": 2}
    worst = [
        {"where": MARKUP, "truth": f"truth {MARKUP}", "output": f"output {MARKUP}", "audio": clip},
        {"where": "a/" * 200, "truth": PERSIAN, "output": "long" * 200},
    ]
    files = [
        f"samples/{name}" for name in ("sentence-1.wav", "sentences.txt", "spectrogram-1.png", "pose.png")
    ]
    metrics = {f"score {MARKUP}": 1.0, f"loss/{MARKUP}": 2.0, "loss/hi": 1.0}
    events = [
        {"event": "note", "text": f"note {MARKUP}"},
        {**PLAN, "model": f"model {MARKUP}", "example": f"example {MARKUP}"},
        start(),
        *(step(n, 1 / n) for n in range(1, 500)),
        evaluation(499, True, metrics, worst=worst, files=files),
        problem(MARKUP, f"cause {MARKUP} \u202e", "error", MARKUP, f"fix {MARKUP}"),
        end("failed"),
    ]
    run = write_run(folder / "<b id=loose>run", events)
    write_tones(run.samples / "sentence-1.wav", [440])
    write_noise(run.samples / "spectrogram-1.png", (80, 20))
    write_noise(run.samples / "pose.png", (1600, 400))
    (run.samples / "sentences.txt").write_text(f"sentence {MARKUP}\n", encoding="utf-8")
    run.config.write_text(f"setting {MARKUP}\n", encoding="utf-8")
    run.note_skipped([Problem("kind", MARKUP, f"row {MARKUP}", MARKUP)])
    return write_page(run, "failed")


def test_users_text_stays_text_and_nothing_is_fetched(browser, page):
    browser.open(page)
    assert browser.value("[document.querySelectorAll('#loose, script').length, window.ran]") == [0, None]
    text = browser.value("document.body.innerText")
    places = "truth output score note model example cause fix sentence setting row"
    assert [place for place in places.split() if f"{place} {MARKUP}" not in text] == []
    assert "\u202e" not in text and "\\u202e" in text
    addresses = {event["request"]["url"] for event in browser.heard("Network.requestWillBeSent")}
    assert [address for address in addresses if not address.startswith("data:")] == [page.as_uri()]
    assert browser.heard("Log.entryAdded") == []


def test_sounds_play_and_pictures_load(browser, page):
    browser.open(page)
    played = browser.value(
        """Promise.all([...document.querySelectorAll('audio')].map(async audio => {
            await audio.play();
            const bytes = Uint8Array.from(atob(audio.src.split(',')[1]), letter => letter.charCodeAt());
            const sound = await new OfflineAudioContext(1, 1, 16000).decodeAudioData(bytes.buffer);
            return [audio.duration, Math.max(...sound.getChannelData(0))];
        }))"""
    )
    assert played == [pytest.approx([1, 0.4], abs=0.15), pytest.approx([2, 0.4], abs=0.15)]
    sizes = browser.value("[...document.images].map(image => [image.naturalWidth, image.naturalHeight])")
    assert sizes == [[80, 20], [1280, 320]]
    small = browser.value("document.images[1].width")
    assert browser.value("document.images[1].click(), document.images[1].width") > 2 * small


def test_it_fits_a_phone_follows_the_dark_setting_and_reads_right_to_left(browser, page):
    browser.open(page, width=340, scheme="dark")
    assert browser.value("document.documentElement.scrollWidth") == 340
    cut_off = "[...document.querySelectorAll('.card')].filter(card => card.scrollWidth > card.clientWidth)"
    assert browser.value(f"{cut_off}.map(card => card.innerText)") == []
    page_red, text_red = browser.value(
        "['backgroundColor', 'color'].map(key => parseInt(getComputedStyle(document.body)[key].slice(4)))"
    )
    assert page_red < 50 and text_red > 200
    curve = browser.value("document.querySelector('.curve').getBoundingClientRect().toJSON()")
    assert curve["width"] > 200 and curve["height"] > 100
    truths = "[...document.querySelectorAll('dd.truth')]"
    assert browser.value(f"{truths}.map(truth => getComputedStyle(truth).direction)") == ["ltr", "rtl"]
