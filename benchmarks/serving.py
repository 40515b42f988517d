"""`serve` with 8 clients beside `predict`, and its memory over many requests, a tenth of them bad.

python benchmarks/serving.py MODEL DATA [REQUESTS]      MODEL translates English to German
"""

import json
import re
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from pathlib import Path

import psutil

import surefit

CLIENTS, TIMED = 8, 400


def main():
    model, count = sys.argv[1], int(sys.argv[3]) if sys.argv[3:] else 2000
    lines = Path(sys.argv[2], "multi30k", "train.en").read_text("utf-8").splitlines()[-count:]
    loaded = surefit.load(model)
    loaded.predict(text=lines[:8])
    began = time.perf_counter()
    expected = [each["text"] for each in loaded.predict(text=lines[:TIMED])]
    print(f"predict: {TIMED / (time.perf_counter() - began):.1f} sentences a second")

    command = [sys.executable, "-m", "surefit", "serve", model, "--port", "0"]
    server = psutil.Popen(command, stderr=subprocess.PIPE, encoding="utf-8")
    try:
        port = next(int(found[1]) for line in server.stderr if (found := re.search(r":(\d+)/$", line)))

        def ask(text):
            connection = HTTPConnection("127.0.0.1", port)
            body = "{" if text is None else json.dumps({"q": text, "source": "en", "target": "de"})
            connection.request("POST", "/translate", body, {"Content-Type": "application/json"})
            return json.load(connection.getresponse()).get("translatedText")

        with ThreadPoolExecutor(CLIENTS) as pool:
            list(pool.map(ask, lines[:8]))
            began = time.perf_counter()
            same = sum(map(str.__eq__, pool.map(ask, lines[:TIMED]), expected))
            print(f"serve: {TIMED / (time.perf_counter() - began):.1f} a second; {same} of {TIMED} the same")
            for at in range(0, count, TIMED):
                list(
                    pool.map(ask, (line if n % 10 else None for n, line in enumerate(lines[at : at + TIMED])))
                )
                print(f"after {at + TIMED} more: {server.memory_info().rss / 1e6:.0f} MB", flush=True)
    finally:
        server.terminate()


if __name__ == "__main__":
    main()
