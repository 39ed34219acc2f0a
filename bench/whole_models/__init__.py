"""The parts of bench/models.py."""
