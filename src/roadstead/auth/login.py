"""Browser sessions, and the one-time links that start them. Both end with the token that made them."""

from sqlalchemy import Connection

from roadstead.auth import credentials
from roadstead.auth.credentials import PassKind
from roadstead.auth.directory import Directory
from roadstead.auth.principal import Principal
from roadstead.core.errors import Code, RoadsteadError


async def login_link(directory: Directory, server_url: str, token: str | None) -> str:
    """Signs one browser in as the token's holder. The code is in the fragment, which a browser never sends."""
    user = await _holder_of_stored_token(directory, token)
    code = await directory.database.write(lambda c: credentials.add_pass(c, PassKind.LINK, user))
    return f"{server_url.rstrip('/')}/app/login#{code}"


async def session_from_token(directory: Directory, token: str) -> str:
    return await start_session(directory, await _holder_of_stored_token(directory, token))


async def session_from_link(directory: Directory, code: str) -> str:
    def spend(connection: Connection) -> bool:
        return credentials.end_pass(connection, PassKind.LINK, code)

    # Read first, so that a stranger's guess never occupies the one writer.
    user = await directory.database.read(lambda connection: credentials.link_holder(connection, code))
    if user is None or not await directory.database.write(spend):
        raise RoadsteadError(
            Code.UNAUTHENTICATED,
            "This link has been used or has expired. `roadstead login` prints a new one.",
        )
    return await start_session(directory, user)


async def start_session(directory: Directory, user: Principal) -> str:
    return await directory.database.write(lambda c: credentials.add_pass(c, PassKind.SESSION, user))


async def end_session(directory: Directory, secret: str) -> None:
    await directory.change(lambda connection: credentials.end_pass(connection, PassKind.SESSION, secret))


async def _holder_of_stored_token(directory: Directory, token: str | None) -> Principal:
    user = await directory.authenticate(token)
    user.require_user()
    if user.proof.token_id is None:
        raise RoadsteadError(
            Code.PERMISSION_DENIED, "Signing a browser in needs a token from `roadstead token create`."
        )
    return user
