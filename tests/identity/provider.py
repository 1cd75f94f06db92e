"""An OIDC provider on loopback. It signs in whoever `person` describes, and insists on PKCE."""

import base64
import hashlib
import json
import secrets
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

from joserfc import jwt
from joserfc.jwk import KeySet, RSAKey

CLIENT_ID, CLIENT_SECRET, AUDIENCE = "roadstead-web", "the-client-secret", "roadstead-api"


def new_key(key_id=None):
    return RSAKey.generate_key(2048, {"kid": key_id or secrets.token_hex(4)})


def person(name, **claims):
    return {"sub": f"id-of-{name}", "email": name, "email_verified": True, **claims}


class Provider(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.key = new_key()
        self.person = {}
        self.codes = {}
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    @property
    def settings(self):
        values = {
            "ISSUER": self.url,
            "CLIENT_ID": CLIENT_ID,
            "CLIENT_SECRET": CLIENT_SECRET,
            "AUDIENCE": AUDIENCE,
        }
        return {f"ROADSTEAD_OIDC_{name}": value for name, value in values.items()}

    def token(self, claims, key=None, algorithm="RS256"):
        now = int(time.time())
        claims = {"iss": self.url, "aud": AUDIENCE, "iat": now, "exp": now + 600, **claims}
        key = key or self.key
        present = {name: value for name, value in claims.items() if value is not None}
        return jwt.encode({"alg": algorithm, "kid": key.kid}, present, key)


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        provider, url = self.server, urlsplit(self.path)
        if url.path == "/keys":
            self.answer(200, KeySet([provider.key]).as_dict(private=False))
        elif url.path == "/authorize":
            query, code = dict(parse_qsl(url.query)), secrets.token_hex(8)
            provider.codes[code] = (query, provider.person)
            back = urlencode({"code": code, "state": query["state"]})
            self.answer(302, {}, Location=f"{query['redirect_uri']}?{back}")
        else:
            paths = {"authorization_endpoint": "/authorize", "token_endpoint": "/token", "jwks_uri": "/keys"}
            self.answer(200, {"issuer": provider.url} | {k: provider.url + path for k, path in paths.items()})

    def do_POST(self):
        form = dict(parse_qsl(self.rfile.read(int(self.headers["content-length"])).decode()))
        query, claims = self.server.codes.pop(form["code"], ({}, None))
        challenge = base64.urlsafe_b64encode(hashlib.sha256(form["code_verifier"].encode()).digest())
        basic = base64.b64encode(f"{CLIENT_ID}:{CLIENT_SECRET}".encode()).decode()
        if (
            self.headers["authorization"] != f"Basic {basic}"
            or query.get("code_challenge") != challenge.decode().rstrip("=")
            or query["redirect_uri"] != form["redirect_uri"]
        ):
            self.answer(400, {"error": "invalid_grant"})
        else:
            id_token = self.server.token({"aud": CLIENT_ID, "nonce": query["nonce"], **claims})
            self.answer(200, {"access_token": "opaque", "token_type": "Bearer", "id_token": id_token})

    def answer(self, status, value, **headers):
        self.send_response(status)
        for name, text in {"Content-Type": "application/json", **headers}.items():
            self.send_header(name, text)
        self.end_headers()
        self.wfile.write(json.dumps(value).encode())

    def log_message(self, *_):
        pass
