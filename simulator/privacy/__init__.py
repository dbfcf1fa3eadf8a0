"""The attacker, its attacks and their scoring, defences, and private sketches."""
