from tests.contract.case import Case
from tests.tasks.text.corpora import write_text


def prepare(folder):
    write_text(folder, "train", 3)
    kannada = (folder / "train.kn").read_bytes()
    write_text(folder, "train", 10)
    (folder / "train.kn").write_bytes(kannada)  # Fewer lines, so that temperature sampling repeats them.
    return {
        "model.name": "tiny",
        "data.langs": "hi,kn",
        "data.train": folder / "train",
        "data.valid": write_text(folder, "valid", 3, skip=10),
        "data.shuffle_sentences": True,
    }


CASE = Case(
    "denoise",
    prepare,
    lambda folder: {"text": ["मेरा घर <mask> है।", "ನನ್ನ ಮನೆ <mask>", "<mask> दूर है।"]},
    reads=5,
)
