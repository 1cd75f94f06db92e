from tests.support.model import real_model_url  # noqa: F401
