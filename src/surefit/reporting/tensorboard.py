"""Events as TensorBoard files. Rank 0 writes them, since importing tensorboardX imports torch."""

import io
import socket
import time
import wave
from contextlib import suppress
from pathlib import Path
from typing import Any

from surefit.core.reporter import Event
from surefit.core.run_folder import RunFolder


class TensorBoardWriter:
    """Uses tensorboardX's formats but not its writer, whose thread hangs the caller once a disk is full."""

    def __init__(self, run: RunFolder) -> None:
        self._run = run
        self._path: Path | None = None

    def add(self, event: Event) -> None:
        if event["event"] not in ("start", "step", "eval"):
            return
        from tensorboardX.proto import event_pb2

        step, when = event["step"], time.time()
        with suppress(OSError, wave.Error):  # TensorBoard is a view; events.jsonl is the record.
            if event["event"] == "start":
                self._run.tensorboard.mkdir(exist_ok=True)
                name = f"events.out.tfevents.{time.time_ns()}.{socket.gethostname()}"
                self._path = self._run.tensorboard / name
                # Tells TensorBoard to forget steps that are about to be repeated.
                restart = event_pb2.SessionLog(status=event_pb2.SessionLog.START)
                first = step + 1 if step else 0
                self._write(event_pb2.Event(wall_time=when, file_version="brain.Event:2"))
                self._write(event_pb2.Event(wall_time=when, step=first, session_log=restart))
            else:
                values = self._of_step(event) if event["event"] == "step" else self._of_evaluation(event)
                self._write(event_pb2.Event(wall_time=when, step=step, summary={"value": values}))

    def _of_step(self, event: Event) -> list[Any]:
        scalars = {name: event[name] for name in ("loss", "lr", "grad_norm")}
        if len(event["terms"]) > 1:
            scalars |= {f"loss_{name}": value for name, value in event["terms"].items()}
        return [{"tag": f"train/{name}", "simple_value": value} for name, value in scalars.items()]

    def _of_evaluation(self, event: Event) -> list[Any]:
        from tensorboardX.summary import text

        values = [{"tag": f"valid/{name}", "simple_value": value} for name, value in event["metrics"].items()]
        sides = [(side, sample[side].split()) for sample in event["samples"] for side in ("truth", "output")]
        # Indented, so that TensorBoard's Markdown shows the text as it is.
        lines = [f"    {side:<7}{' '.join(words)}" for side, words in sides]
        if lines:
            values += text("valid/samples", "\n".join(lines)).value
        for file in event.get("files", []):
            path = self._run.path / file
            content, tag = path.read_bytes(), f"samples/{path.stem}"
            if path.suffix == ".png":
                width, height = (int.from_bytes(content[start : start + 4]) for start in (16, 20))
                image = {"width": width, "height": height, "encoded_image_string": content}
                values.append({"tag": tag, "image": image})
            elif path.suffix == ".wav":
                with wave.open(io.BytesIO(content)) as sound:
                    shape = {"sample_rate": sound.getframerate(), "length_frames": sound.getnframes()}
                audio = {"num_channels": 1, "content_type": "audio/wav", "encoded_audio_string": content}
                values.append({"tag": f"{tag}/audio", "audio": audio | shape})
        return values

    def _write(self, record: Any) -> None:
        from tensorboardX.record_writer import masked_crc32c

        if self._path is None:
            return
        data = record.SerializeToString()
        parts = (len(data).to_bytes(8, "little"), data)
        with self._path.open("ab") as file:
            file.write(b"".join(part + masked_crc32c(part).to_bytes(4, "little") for part in parts))
