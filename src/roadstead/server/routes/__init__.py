"""Every route but those that call an agent."""

from roadstead.server.routes import access, bundles, endpoints, health, models, serving_api, tables

ROUTERS = [module.router for module in (health, models, endpoints, bundles, access, tables, serving_api)]
