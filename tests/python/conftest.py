import pytest
from hypothesis import HealthCheck, settings

pytest.register_assert_rewrite("beside_torch")

settings.register_profile(
    "repeatable",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.register_profile("thorough", settings.get_profile("repeatable"), max_examples=3000)
settings.load_profile("repeatable")  # pytest --hypothesis-profile=thorough tries many more
