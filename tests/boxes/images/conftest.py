from tests.support.images import engine, registry, workshop

__all__ = ["engine", "registry", "workshop"]
