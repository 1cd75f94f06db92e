"""The built web app. Its files hold no data, so the gate lets anyone fetch them."""

import functools
import gzip
import re
from pathlib import Path

from fastapi import APIRouter, Request, Response
from fastapi.responses import RedirectResponse

from roadstead.core.errors import not_found

router = APIRouter(include_in_schema=False)

_BUNDLE = Path(__file__).parent.parent / "static"
_READ = ["GET", "HEAD"]
_ASSET = re.compile(r"[\w-][\w.-]{0,100}\.(js|css|svg)", re.ASCII)
_MEDIA_TYPES = {"js": "text/javascript", "css": "text/css", "svg": "image/svg+xml"}
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; "
    "base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
)
_HEADERS = {
    "content-security-policy": _POLICY,
    "referrer-policy": "no-referrer",
    "cross-origin-opener-policy": "same-origin-allow-popups",
}
# An asset's name has the hash of its content.
_ASSET_HEADERS = {
    "content-security-policy": _POLICY,
    "cache-control": "public, max-age=31536000, immutable",
    "vary": "accept-encoding",
}


@router.api_route("/", methods=_READ)
async def go_to_console() -> Response:
    return RedirectResponse("/app/")


@router.api_route("/app/assets/{name:path}", methods=_READ)
def get_asset(name: str, request: Request) -> Response:
    match, path = _ASSET.fullmatch(name), _BUNDLE / "assets" / name
    if match is None or not path.is_file():
        raise not_found("The web app has no such file. Reload the page.")
    content, headers = path.read_bytes(), _ASSET_HEADERS
    if "gzip" in request.headers.get("accept-encoding", ""):
        content, headers = _compressed(content), {**headers, "content-encoding": "gzip"}
    return Response(content, headers=headers, media_type=_MEDIA_TYPES[match[1]])


@router.api_route("/app", methods=_READ)
@router.api_route("/app/{address:path}", methods=_READ)
def get_console() -> Response:
    return _page("console.html")


@router.api_route("/review", methods=_READ)
@router.api_route("/review/{address:path}", methods=_READ)
def get_review_app() -> Response:
    return _page("review.html")


def _page(name: str) -> Response:
    return Response((_BUNDLE / name).read_bytes(), headers=_HEADERS, media_type="text/html")


@functools.lru_cache(maxsize=128)
def _compressed(content: bytes) -> bytes:
    return gzip.compress(content, mtime=0)
