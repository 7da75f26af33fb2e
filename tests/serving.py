"""Servers on loopback, and a page run in Chromium."""

import json
import os
import queue
import shutil
import signal
import subprocess
import threading
from contextlib import contextmanager
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

CHROMIUM = shutil.which("chromium")
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--no-first-run"]
needs_chromium = pytest.mark.skipif(not CHROMIUM, reason="needs chromium")


class Files(SimpleHTTPRequestHandler):
    """Serves the working directory."""

    def log_message(self, *_):
        pass


@contextmanager
def serving(handler):
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def run_in_chromium(script):
    """What the body of an async function returns, on a page that is served from the working directory."""
    answers = queue.Queue()

    class Handler(Files):
        def do_POST(self):
            answers.put(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))

    report = "then(answer => fetch('/', {method: 'POST', body: JSON.stringify(answer)}))"
    Path("test.html").write_text(f"<body><script>(async () => {{{script}}})().catch(String).{report}</script>")
    flags = ["--headless", f"--user-data-dir={Path('profile').absolute()}", *QUIET]
    flags += ["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    flags += ["--no-sandbox"] if os.geteuid() == 0 else []
    with serving(Handler) as address:
        command = [CHROMIUM, *flags, f"{address}/test.html"]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL, start_new_session=True) as browser:
            try:
                return answers.get(timeout=120)
            finally:
                os.killpg(browser.pid, signal.SIGKILL)
