"""What compare.py hands to a peer's script, and how that script reports its steps."""

import json
import sys
import time
from pathlib import Path

JOB = json.loads(sys.argv[1])
OUT = Path(JOB["out"])
OUT.mkdir(parents=True, exist_ok=True)


def note_step(examples: int) -> None:
    with (OUT / "events.jsonl").open("a", encoding="utf-8") as file:
        print(json.dumps({"event": "step", "time": time.time(), "examples": examples}), file=file)
