"""Prints the server's OpenAPI document, from which the web app's types are generated."""

import json
from typing import cast

from roadstead.server.app import App
from roadstead.serving.services import Services

# Routes use the services only when they answer, so describing them needs none.
print(json.dumps(App(cast(Services, None)).api.openapi()))
