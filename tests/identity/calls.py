from databricks.sdk import WorkspaceClient

QUESTION = {"input": "hello"}


def status(server, token):
    return server.client(token).get("/api/v1/me").status_code


def ask(server, token):
    return server.invoke("guarded", QUESTION, server.client(token)).status_code


def post(http, path, **body):
    response = http.post(f"/api/v1/{path}", json=body)
    assert response.status_code == 200, response.text
    return response.json()


def browser(server):
    """Keeps cookies, and says what a browser says on Roadstead's own pages."""
    http = server.client(None)
    http.headers["Origin"] = server.url
    return http


def workspace(server, **credentials):
    return WorkspaceClient(host=server.url, **(credentials or {"token": server.token}))
