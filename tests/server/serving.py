"""A real server, in a process of its own."""

import http.client
import json
import re
import subprocess
import sys
import threading
import uuid

from tests.support import PATIENCE


class Server:
    def __init__(self, model, *arguments):
        command = [sys.executable, "-m", "surefit", "serve", str(model), "--port", "0", *arguments]
        self.process = subprocess.Popen(command, stderr=subprocess.PIPE, encoding="utf-8")
        self.log = ""
        while not (found := re.search(r"http://\S+:(\d+)/(?:#token=(\S+))?\n", self.log)):
            line = self.process.stderr.readline()
            assert line, self.log
            self.log += line
        self.port, self.token = int(found[1]), found[2]
        self.url = f"http://127.0.0.1:{self.port}"
        self._reader = threading.Thread(target=lambda: setattr(self, "log", self.process.stderr.read()))
        self._reader.start()

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.process.terminate()
        code = self.process.wait(PATIENCE)
        self._reader.join()
        self.process.stderr.close()
        assert "Traceback" not in self.log, self.log
        assert code == 0 or sys.platform == "win32", self.log

    def connect(self):
        return http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)

    def ask(self, path, body=None, headers=None, file=None):
        """The status and the JSON. With a `file`, which is a name and its bytes, `body` goes as a form."""
        kind = "application/json"
        if file:
            mark = uuid.uuid4().hex
            parts = [(f'name="{name}"', str(value).encode()) for name, value in (body or {}).items()]
            parts.append((f'name="file"; filename="{file[0]}"', file[1]))
            heads = (
                f"--{mark}\r\nContent-Disposition: form-data; {head}\r\n\r\n".encode() + value + b"\r\n"
                for head, value in parts
            )
            body, kind = b"".join(heads) + f"--{mark}--\r\n".encode(), f"multipart/form-data; boundary={mark}"
        content = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        connection = self.connect()
        try:
            connection.request(
                "GET" if content is None else "POST", path, content, {"Content-Type": kind, **(headers or {})}
            )
            response = connection.getresponse()
            return response.status, json.loads(response.read())
        finally:
            connection.close()
