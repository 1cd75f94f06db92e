"""Tokens and grants."""

from fastapi import APIRouter
from pydantic import BaseModel

from roadstead.core.levels import Level
from roadstead.server.dependencies import Admin, Managed, Parts

router = APIRouter(prefix="/api/v1", tags=["access"])


class TokenRequest(BaseModel):
    user: str


class NewToken(BaseModel):
    user: str
    token: str


class Grant(BaseModel):
    principal: str
    level: Level


@router.post("/tokens")
async def create_token(body: TokenRequest, _: Admin, services: Parts) -> NewToken:
    return NewToken(user=body.user, token=await services.directory.create_token(body.user))


@router.post("/endpoints/{name}/grants")
async def grant(body: Grant, endpoint: Managed, services: Parts) -> Grant:
    await services.directory.grant(endpoint.id, body.principal, body.level)
    return body
