"""Microsoft's key service, token service and Bot Connector on loopback, and a chat that goes through them."""

import json
import threading
import time
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote

from joserfc import jwt
from joserfc.jwk import RSAKey

from tests.support.server import wait_for

APP_ID, TENANT, PERSON = (str(uuid.UUID(int=number * 0xABCDEF)) for number in (1, 2, 3))
SECRET = "the~bot's+secret&0123456789"
ISSUER = "https://api.botframework.com"
BOT = {"app_id": APP_ID, "tenant": TENANT, "secret": SECRET}


class Microsoft(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.service_url = self.url + "/emea/"
        self.keys = {"first": RSAKey.generate_key(2048)}
        self.tokens, self.sent, self.refusals, self.outside = set(), [], [], []
        self.key_fetches = 0
        threading.Thread(target=self.serve_forever, daemon=True).start()

    @property
    def env(self):
        # It is the proxy too, so a call to a real address would end here, and be noted.
        proxies = {"https_proxy": self.url, "http_proxy": self.url, "no_proxy": "127.0.0.1"}
        return {
            "ROADSTEAD_TEAMS_KEYS_URL": self.url + "/keys",
            "ROADSTEAD_TEAMS_LOGIN_URL": self.url + "/login",
            **proxies,
            **{name.upper(): value for name, value in proxies.items()},
        }

    def token(self, key=None, kid="first", alg="RS256", **changes):
        now = int(time.time())
        claims = {"iss": ISSUER, "aud": APP_ID, "nbf": now, "exp": now + 600, "serviceurl": self.service_url}
        claims = {name: value for name, value in (claims | changes).items() if value is not None}
        return jwt.encode({"alg": alg, "kid": kid, "x5t": kid}, claims, key or self.keys[kid])


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def reply(self, status, body):
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.send_header("retry-after", "0")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def do_CONNECT(self):
        self.server.outside.append(self.path)
        self.reply(403, {})

    def do_GET(self):
        if self.path != "/keys":
            return self.do_CONNECT()
        self.server.key_fetches += 1
        keys = [
            {**key.as_dict(private=False), "kid": kid, "endorsements": ["msteams", "webchat"]}
            for kid, key in self.server.keys.items()
        ]
        return self.reply(200, {"keys": keys})

    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"])).decode()
        match [unquote(part) for part in self.path.split("/")]:
            case ["", "login", tenant, "oauth2", "v2.0", "token"]:
                self.sign_in(tenant, dict(parse_qsl(body)))
            case ["", "emea", "v3", "conversations", chat, "activities", asked]:
                self.take(chat, asked, json.loads(body))
            case _:
                self.do_CONNECT()

    def sign_in(self, tenant, form):
        expected = {"grant_type": "client_credentials", "scope": f"{ISSUER}/.default"}
        if tenant != TENANT or form != {**expected, "client_id": APP_ID, "client_secret": SECRET}:
            return self.reply(401, {"error": "invalid_client", "error_description": "Invalid client secret."})
        self.server.tokens.add(token := uuid.uuid4().hex)
        return self.reply(200, {"access_token": token, "expires_in": 3599})

    def take(self, chat, asked, activity):
        if self.headers["authorization"].removeprefix("Bearer ") not in self.server.tokens:
            return self.reply(401, {})
        if activity["type"] == "message" and self.server.refusals:
            return self.reply(self.server.refusals.pop(), {})
        self.server.sent.append({**activity, "id": (id := uuid.uuid4().hex), "chat": chat, "asked": asked})
        return self.reply(201, {"id": id})


class Chat:
    def __init__(self, server, microsoft, endpoint="agent"):
        self.http, self.microsoft, self.path = server.client(None), microsoft, f"/channels/teams/{endpoint}"
        self.id = f"19:{uuid.uuid4().hex * 5}/x?@thread.tacv2;messageid=1"

    def post(self, token=None, **fields):
        activity = {
            "type": "message",
            "id": uuid.uuid4().hex + "|1",
            "channelId": "msteams",
            "serviceUrl": self.microsoft.service_url,
            "from": {"id": "29:person", "name": "admin", "aadObjectId": PERSON},
            "recipient": {"id": f"28:{APP_ID}", "name": "Helper"},
            "conversation": {"id": self.id, "tenantId": TENANT},
            "channelData": {"tenant": {"id": TENANT}},
            **fields,
        }
        headers = {"Authorization": f"Bearer {token or self.microsoft.token()}"}
        present = {name: value for name, value in activity.items() if value is not None}
        return self.http.post(self.path, json=present, headers=headers)

    def received(self, kind="message"):
        return [sent for sent in self.microsoft.sent if sent["chat"] == self.id and sent["type"] == kind]

    def messages(self, count):
        wait_for(lambda: len(self.received()) >= count, 60, f"message {count}")
        return self.received()

    def say(self, text, **fields):
        before = len(self.received())
        response = self.post(text=text, **fields)
        assert response.status_code == 202, response.text
        return self.messages(before + 1)[before]

    def press(self, reply_id, reaction, comment="", **fields):
        given = {"reaction": reaction, "feedback": json.dumps({"feedbackText": comment})}
        value = {"actionName": "feedback", "actionValue": given}
        return self.post(
            type="invoke", name="message/submitAction", replyToId=reply_id, value=value, **fields
        )
