"""The life of a run: calibrate, build, simulate, control, attack, audit, collect.

Runs that differ only in an attacker who listens share the first four steps.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

from simulator.data.loading import load_dataset
from simulator.privacy.attacker import Attacker
from simulator.scenario.settings import Settings
from simulator.simulation.calibration import calibrated_noise
from simulator.simulation.control import control_run
from simulator.simulation.inputs import Inputs
from simulator.simulation.report import Report
from simulator.simulation.saving import SavedObservations, SavedTraining
from simulator.simulation.simulation import Simulation


def build(runs: Sequence[Settings], inputs: Inputs) -> Simulation:
    """One simulation, with the attacker of each of `runs`."""
    settings = runs[0]
    if inputs.dataset is None:
        inputs = replace(inputs, dataset=load_dataset(settings.data, settings.seed))
    if settings.defence.epsilon:
        noise = calibrated_noise(settings, inputs)
        runs = [one.with_defence(noise=noise) for one in runs]
    return Simulation(runs, inputs)


def train(simulation: Simulation, on_progress: Callable[[float], None]) -> Report:
    """Simulate, and beside an attacker that acts, simulate again without it."""
    simulation.run(on_progress)
    parts = [*simulation.parts, SavedTraining(simulation)]
    if simulation.corruption:
        parts.append(control_run(simulation))
    return Report().including(parts)


def attack(simulation: Simulation, attacker: Attacker | None, training: Report) -> Report:
    """The whole report of one run, given that of its training."""
    if attacker is None:
        return training
    parts = attacker.finish()
    if attacker.threat.audit_replays:
        from simulator.simulation.audit import audit

        parts.append(audit(simulation, attacker))
    parts.append(SavedObservations(simulation, attacker.log))
    return training.including(parts)
