"""The `roadstead` command, with one more issuer: the token `test-KIND` is a principal of that kind.

It is an admin, stronger than any real agent or guest, so that only its kind can get it refused.
"""

from roadstead.auth.directory import Directory
from roadstead.auth.principal import Kind, Principal
from roadstead.cli.main import main

set_up = Directory.__init__


async def holder(token):
    kind = Kind(token.removeprefix("test-"))
    return Principal("id", f"{kind}:x", True, {}, kind=kind, token=token)


def set_up_with_issuer(directory, *arguments):
    set_up(directory, *arguments)
    directory.issuers["test"] = holder


if __name__ == "__main__":
    Directory.__init__ = set_up_with_issuer
    main()
