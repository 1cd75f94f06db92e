"""What the console's tests share."""

import json
from pathlib import Path

from tests.support.server import wait_for

AGENT = Path(__file__).with_name("console_agent.py")


def deploy(server, name, *options):
    server.cli("deploy", AGENT, "--name", name, *options)


def button(place, name):
    return place.get_by_role("button", name=name, exact=True)


def field(place, label):
    return place.get_by_label(label, exact=True)


def row(page, text):
    return page.get_by_role("row").filter(has_text=text)


def submit(page, opener, action, **fields):
    """Opens a dialog, fills in its fields by label, and submits it."""
    button(page, opener).click()
    dialog = page.get_by_role("dialog")
    for label, value in fields.items():
        field(dialog, label).fill(value)
    button(dialog, action).click()
    return dialog


def send(page, text):
    field(page, "Message").fill(text)
    button(page, "Send").click()


def ask(page, text):
    """Sends a message, and returns its answer once that has ended."""
    answers = page.get_by_role("article", name="Answer")
    field(page, "Message").wait_for()
    answer = answers.nth(answers.count())
    send(page, text)
    button(answer, "Show this trace").wait_for()
    return answer


def set_custom_inputs(page, custom_inputs):
    field(page, "Message").wait_for()
    if not field(page, "Custom inputs").is_visible():
        page.get_by_role("button", name="Settings").click()
    field(page, "Custom inputs").fill(json.dumps(custom_inputs))


def copied(page, name):
    """Waits on the clipboard, since the button says "Copied" only for a moment."""
    page.evaluate("navigator.clipboard.writeText('')")
    button(page, name).click()
    return wait_for(lambda: page.evaluate("navigator.clipboard.readText()"))


def hold_first_fetch(page, fetched, changed):
    """The first request for `fetched` is never answered, and those for `changed` wait until it has been made."""
    held, waiting = [], []

    def fetch(route):
        if held:
            route.continue_()
            return
        held.append(route)
        for change in waiting:
            change.continue_()

    page.route(fetched, fetch)
    page.route(changed, lambda route: route.continue_() if held else waiting.append(route))
