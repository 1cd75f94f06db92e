"""The links that `demo` and `serve` print. Those with a secret appear only on a terminal."""

import contextlib
import os
import pty
import re
import subprocess

import httpx
import pytest

from tests.demo.running import Demo
from tests.support.server import Server, wait_for


@contextlib.contextmanager
def on_a_terminal(server):
    """Yields a function that waits until a pattern has been printed, and returns its match."""
    ours, theirs = pty.openpty()
    printed = bytearray()

    def read(pattern):
        while not (match := re.search(pattern, printed.decode(errors="replace"))):
            try:
                printed.extend(os.read(ours, 4096))
            except OSError:
                pytest.fail(f"the server ended:\n{printed.decode(errors='replace')}")
        return match

    command = [*server.arguments, "--port", "0"]
    with subprocess.Popen(command, env=server.env, stdout=theirs, stderr=theirs) as process:
        os.close(theirs)
        try:
            yield read
        finally:
            process.terminate()
    os.close(ours)


def with_a_browser(folder, *options):
    """A demo whose browser is a script, and the file in which that notes its link."""
    browser, opened = folder / "browser", folder / "opened"
    browser.write_text(f'#!/bin/sh\necho "$1" > {opened}.new && mv {opened}.new {opened}\n')
    browser.chmod(0o700)
    return Demo(folder, *options, BROWSER=str(browser)), opened


def signs_in(link):
    url = httpx.URL(link)
    reply = httpx.post(url.join("/api/v1/session"), json={"code": url.fragment}, trust_env=False)
    return reply.status_code == 200 and reply.json()["is_admin"]


def test_demo_prints_its_links_and_opens_the_playground(tmp_path):
    demo, opened = with_a_browser(tmp_path)
    with on_a_terminal(demo) as read:
        console, playground, review = read(
            r"Console: +(\S+).*\s+Playground: (\S+)\s+Review app: (\S+)\s"
        ).groups()
        wait_for(opened.exists, what="the browser")
        link = opened.read_text().strip()
        assert playground.endswith("/app/playground?endpoint=docs_helper")
        assert playground.endswith(httpx.URL(link).params["next"])
        assert re.search(r"/review/docs_helper#\S{20}", review)
        assert signs_in(link)
        assert signs_in(console)


def test_no_open_opens_nothing(tmp_path):
    demo, opened = with_a_browser(tmp_path, "--no-open")
    with on_a_terminal(demo) as read:
        assert signs_in(read(r"Console: +(\S+)[\s\S]*Review app")[1])
    assert not opened.exists()


def test_serve_prints_a_link_that_signs_in_once(tmp_path):
    with on_a_terminal(Server(tmp_path)) as read:
        link = read(r"Console: +(\S+)\s")[1]
        assert signs_in(link)
        assert not signs_in(link)


def test_a_log_gets_addresses_but_no_secret(tmp_path):
    demo, opened = with_a_browser(tmp_path)
    with demo:
        wait_for(lambda: "Review app" in demo.output)
    assert f"{demo.url}/app/playground?endpoint=docs_helper" in demo.output
    assert "#" not in demo.output
    assert not opened.exists()
