"""Encrypts what must be read back, such as an agent's environment variables."""

import base64
import hashlib

from cryptography.fernet import Fernet, InvalidToken

from roadstead.core.errors import Code, RoadsteadError


class Vault:
    def __init__(self, secret_key: str) -> None:
        self._fernet = Fernet(base64.urlsafe_b64encode(hashlib.sha256(secret_key.encode()).digest()))

    def seal(self, text: str) -> str:
        return self._fernet.encrypt(text.encode()).decode()

    def unseal(self, sealed: str) -> str:
        try:
            return self._fernet.decrypt(sealed).decode()
        except InvalidToken:
            raise RoadsteadError(
                Code.INTERNAL_ERROR, "A stored secret cannot be read: the server's secret key has changed."
            ) from None
