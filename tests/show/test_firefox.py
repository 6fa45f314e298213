"""The report in a second browser, driven by Marionette, which Firefox has built in."""

import json
import shutil
import socket
import subprocess
import time

import pytest

from lagwise.show.report import report_page

ENTER = "\ue007"


@pytest.fixture
def firefox(tmp_path):
    """Send a command to a fresh, offline Firefox."""
    program = shutil.which("firefox-esr") or shutil.which("firefox")
    if not program:
        pytest.skip("there is no firefox on PATH")
    (tmp_path / "user.js").write_text('user_pref("marionette.port", 0);')
    command = [program, "--headless", "--offline", "--marionette", "--profile", tmp_path]
    port, deadline = tmp_path / "MarionetteActivePort", time.monotonic() + 120
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as browser:
        try:
            while not (port.exists() and port.read_text()):
                assert browser.poll() is None and time.monotonic() < deadline, "it did not start"
                time.sleep(0.1)
            address = "127.0.0.1", int(port.read_text())
            with socket.create_connection(address, 120) as link, link.makefile("rb") as replies:

                def receive():
                    return json.loads(replies.read(int(b"".join(iter(next_digit, b"")))))

                def next_digit():
                    return replies.read(1).strip(b":")

                def send(name, **arguments):
                    text = json.dumps([0, 0, f"WebDriver:{name}", arguments])
                    link.sendall(f"{len(text)}:{text}".encode())
                    _, _, error, answer = receive()
                    assert error is None, error["message"]
                    return answer.get("value")

                receive()
                send("NewSession")
                yield send
        finally:
            browser.kill()


def test_the_report_works_in_firefox(river, firefox, tmp_path):
    def find(selector):
        (element,) = firefox("FindElement", using="css selector", value=selector).values()
        return element

    def texts(selector):
        script = "return [...document.querySelectorAll(arguments[0])].map(e => e.textContent)"
        return firefox("ExecuteScript", script=script, args=[selector])

    (tmp_path / "page.html").write_text(report_page(river), encoding="utf-8")
    firefox("SetWindowRect", width=1280, height=900)
    firefox("Navigate", url=(tmp_path / "page.html").as_uri())
    assert texts("#panel .column") == ["lag 1: 0.6", "lag 2: -1", "lag 3: 0.1"]
    firefox("ElementSendKeys", id=find("#undirected button"), text=ENTER)
    assert texts("#panel h2")[0].startswith("river and river mouth move together")
    firefox("ElementClick", id=find('.roomy .node[data-node="2"] text'))
    assert texts("#pairs td:first-child") == ["spring"]
    # Firefox fills a page's controls in again when it is reloaded.
    firefox("Refresh")
    assert texts("#pairs .series :checked") == ["river"]
    assert texts("#pairs td:first-child") == ["spring"]
    firefox("Back")
    assert texts("#pairs .series :checked") == ["All series"]
    assert texts("#pairs td:first-child") == ["rain", "spring"]
