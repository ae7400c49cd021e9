import os

from hypothesis import HealthCheck, settings

# Seeded and quick by default. HYPOTHESIS_PROFILE=thorough explores new inputs.
_patient = {"deadline": None, "suppress_health_check": [HealthCheck.too_slow]}
settings.register_profile("quick", derandomize=True, max_examples=100, **_patient)
settings.register_profile("thorough", max_examples=5000, **_patient)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "quick"))
