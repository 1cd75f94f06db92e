"""Every route but those that call an agent."""

from roadstead.server.routes import access, endpoints, health, models, tables

ROUTERS = [module.router for module in (health, models, endpoints, access, tables)]
