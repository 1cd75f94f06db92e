"""schemathesis makes requests from the server's own OpenAPI document. Each is also sent spoiled. None may get a 500."""

import json
import re
from collections import Counter
from random import Random
from urllib.parse import quote, urlencode

import hypothesis
import pytest
import schemathesis

from tests.fuzz.furniture import furnish
from tests.fuzz.spoiling import CHOKING, SCALE, SEED, crashes, each_part_choking, spoiled
from tests.identity.walk import every_route

# The server must never be given an address to call, so these are left out, as is any body that can hold one.
CALLS_OUT = re.compile(r"/api/v1/.*(connections|models|forwards|channels|monitor|evaluation|runs|alert)")
ADDRESS_FIELD = re.compile(r'"(\w+_)?(url|uri|host|webhook)s?": \{')
# With the real name, these would take away what the other requests need.
KEEPS_ITS_OWN_NAME = re.compile(
    r"DELETE /api/v1/endpoints/\{name\}(/versions.*)?$|PUT .*/(gateway|retention)$"
)


def can_hold_an_address(document, part):
    text = json.dumps(part)
    names, found = set(), set(re.findall(r'#/components/schemas/([^"]+)', text))
    while found - names:
        names |= found
        text = json.dumps([part, *(document["components"]["schemas"][name] for name in names)])
        found = set(re.findall(r'#/components/schemas/([^"]+)', text))
    return bool(ADDRESS_FIELD.search(text))


def operations(document):
    for result in schemathesis.openapi.from_dict(document).get_all_operations():
        operation = result.ok()
        asked = [operation.definition.raw.get(key) for key in ("parameters", "requestBody")]
        if not CALLS_OUT.match(operation.path) and not can_hold_an_address(document, asked):
            yield operation


def cases_of(operation):
    cases = []

    @hypothesis.seed(SEED)
    @hypothesis.settings(
        max_examples=2 * SCALE,
        database=None,
        deadline=None,
        phases=[hypothesis.Phase.generate],
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    @hypothesis.given(operation.as_strategy())
    def collect(case):
        body = case.body if isinstance(case.body, dict | list) else None
        cases.append(
            {"path": dict(case.path_parameters or {}), "query": dict(case.query or {}), "body": body}
        )

    collect()
    return cases


@pytest.fixture(scope="module")
def generated():
    """Generating takes longer than sending, so both databases get the same."""
    return {}


def send(server, operation, case):
    def escaped(match):
        # A dot is escaped too, or `..` would lead to another route.
        return quote(str(case["path"].get(match[1], "x")), safe="", errors="surrogatepass").replace(
            ".", "%2E"
        )

    path = re.sub(r"\{(\w+)\}", escaped, operation.path)
    query = urlencode(case["query"], doseq=True, errors="surrogatepass")
    body = None if case["body"] is None else json.dumps(case["body"])
    return server.http.request(operation.method, f"{path}?{query}"[:60_000], content=body)


def variants_of(operation, cases, furniture, choose):
    names, bodies = furniture
    if not KEEPS_ITS_OWN_NAME.match(operation.label):
        cases = [{**case, "path": {k: names.get(k, v) for k, v in case["path"].items()}} for case in cases]
    good = next((body for end, body in bodies.items() if operation.label.endswith(end)), None)
    best = {**cases[-1], "body": good} if good and cases[-1]["body"] is not None else cases[-1]
    # The values that databases and drivers choke on are too few to leave to chance.
    for parameter in operation.definition.raw.get("parameters", ()):
        for value in CHOKING if (part := parameter["in"]) in best else ():
            yield {**best, part: {**best[part], parameter["name"]: value}}
    for body in each_part_choking(best["body"]) if best["body"] else ():
        yield {**best, "body": body}
    for case in [*cases, best]:
        for part in filter(case.get, case):
            changed = spoiled(case[part], choose)
            if part == "body" or isinstance(changed, dict):
                yield {**case, part: changed}
        yield case


def deletions_last(operation):
    return (True, -len(operation.path)) if operation.method.upper() == "DELETE" else (False, 0)


@pytest.mark.timeout(300 * SCALE)
def test_no_request_gets_a_500(server, generated):
    furniture, choose, since = furnish(server), Random(SEED), len(server.output)
    statuses, failures = Counter(), {}
    for operation in sorted(operations(server.http.get("/api/v1/openapi.json").json()), key=deletions_last):
        if operation.label not in generated:
            generated[operation.label] = cases_of(operation)
        for variant in variants_of(operation, generated[operation.label], furniture, choose):
            statuses[status := send(server, operation, variant).status_code] += 1
            if status >= 500:
                failures[operation.label] = f"{status} {variant!a:.300}"
    print(f"{statuses.total()} requests to {len(generated)} operations: {dict(statuses)}")
    assert (failures, crashes(server, since)) == ({}, [])
    assert statuses[200] > statuses.total() / 10
    assert server.invoke("echo", {"input": "Still there?"}).status_code == 200


def test_no_name_in_a_path_gets_a_500(server):
    """The document leaves out the routes that follow other products. These methods carry no address."""
    failures, since = set(), len(server.output)
    for route in (route for route in every_route() if route.method in ("GET", "DELETE")):
        for parameter in re.findall(r"\{\w+[^}]*\}", route.path):
            for value in CHOKING:
                path = re.sub(r"\{[^}]*\}", "echo", route.path.replace(parameter, quote(str(value))))
                if server.http.request(route.method, path).status_code >= 500:
                    failures.add(f"{route} {value!a:.20}")
    assert (failures, crashes(server, since)) == (set(), [])
