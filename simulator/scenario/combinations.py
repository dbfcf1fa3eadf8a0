"""Settings of one table that ask something of another."""

from dataclasses import replace

from simulator.defences.base import AFTER_NOISE
from simulator.engine.walking import TokenProtocol
from simulator.engine.with_server import ServerProtocol
from simulator.learning.model import CentralModel
from simulator.protocols.baselines import Central
from simulator.scenario.assumptions import no_amplification_reason, no_epsilon_reason
from simulator.scenario.schema import bad_value
from simulator.scenario.settings import Settings

_CARRIERS = 'Use protocol.kind = "fl", or "fl-arw" with protocol.carry = "sum".'


def reconciled(settings: Settings) -> Settings:
    """With what follows from other tables. Raises `SettingError` where two cannot go together."""
    _check_carries_model(settings)
    _check_codec(settings)
    _check_negatives(settings)
    _check_split(settings)
    _check_patience(settings)
    _check_behaviour(settings)
    settings = _with_epsilon(settings) if settings.defence.epsilon else settings
    return _with_dense_uploads_under_noise(settings)


def check_clients(settings: Settings, clients: int) -> None:
    """The checks that wait until the data has been read."""
    protocol, server = settings.protocol_type, settings.server
    protocol.check(settings.protocol, clients)
    if server and issubclass(protocol, ServerProtocol):
        returns = protocol.returns_per_step(settings.protocol, clients)
        server.aggregator_type.check(server.aggregator, returns)


def _check_carries_model(settings: Settings) -> None:
    model, protocol = settings.model_type, settings.protocol_type
    if issubclass(model, CentralModel) and not issubclass(protocol, Central):
        problem = 'It is fitted to all profiles at once. Set protocol.kind = "central".'
        raise bad_value("model.kind", model.name, problem)
    if not (model.has_own_step() or model.needs_round_model):
        return
    if not (settings.server and issubclass(protocol, ServerProtocol)):
        problem = f"It needs a server's step, and '{protocol.name}' has no server. {_CARRIERS}"
        raise bad_value("model.kind", model.name, problem)
    if not model.needs_round_model:
        return
    need = "Each of its updates must be computed on the server's latest model"
    if protocol.trains_in_sequence(settings.protocol):
        problem = f"{need}, and '{protocol.name}' trains a token in sequence. {_CARRIERS}"
        raise bad_value("model.kind", model.name, problem)
    if settings.server.buffer:
        raise bad_value("model.kind", model.name, f"{need}, so it cannot have protocol.buffer.")


def _check_codec(settings: Settings) -> None:
    has_groups = settings.protocol_type.design(settings.protocol).has_secure_groups
    if settings.codec and has_groups and not settings.codec[0].is_linear:
        problem = 'Its messages do not add up, as those of a secure group must. Use "low-rank".'
        raise bad_value("network.codec", settings.network.codec, problem)


def _check_negatives(settings: Settings) -> None:
    if settings.model_type.draws_negatives:
        return
    problem = f"'{settings.model_type.name}' draws no negatives. Unset it."
    if settings.defence.negatives != "uniform":
        raise bad_value("defence.negatives", settings.defence.negatives, problem)
    if settings.leaky_negatives:
        raise bad_value("model.leaky_negatives", True, problem)


def _check_split(settings: Settings) -> None:
    for key in ("data.test_source", "evaluation.negatives_source"):
        if settings.data.test_share and settings.used.get(key):
            problem = f"The test pairs are those of {key}. Unset one of the two."
            raise bad_value("data.test_share", settings.data.test_share, problem)


def _check_patience(settings: Settings) -> None:
    if settings.stop.patience and not settings.data.validation:
        problem = "It watches val_hr10, and never the test items. Set data.validation = true."
        raise bad_value("stop.patience", settings.stop.patience, problem)


def _check_behaviour(settings: Settings) -> None:
    if not (settings.active and settings.active.behaviour):
        return
    (behaviour, _), attacker = settings.active.behaviour, settings.active.config
    positions, problem = attacker.position or [], None
    if not issubclass(settings.protocol_type, TokenProtocol):
        problem = f"The protocol '{settings.protocol_type.name}' sends no model to tamper with."
    elif not {"server", "peers"}.intersection(positions):
        problem = 'This attacker only listens. Add "server" or "peers" to attacker.position.'
    elif "peers" in positions and attacker.fraction in (0, 1):
        problem = "It needs both corrupt and honest peers. Set attacker.fraction between 0 and 1."
    if problem := problem or behaviour.why_not(settings.public_keys):
        raise bad_value("attacker.behaviour", behaviour.name, problem)


def _with_epsilon(settings: Settings) -> Settings:
    """With the model's own clip, unless one is set. The run sets the noise."""
    clip = settings.defence.clip or settings.model_type.update_norm
    settings = settings.with_defence(clip=clip)
    if problem := _why_out_of_reach(settings):
        raise bad_value("defence.epsilon", settings.defence.epsilon, problem)
    return settings


def _why_out_of_reach(settings: Settings) -> str | None:
    if settings.defence.noise:
        return "It sets defence.noise, which is set too. Unset one of the two."
    if not settings.defence.clip:
        return "It needs defence.clip, since no noise hides an update of any size."
    if "stop.rounds" not in settings.used:
        return (
            "The noise depends on the number of rounds, which is not known beforehand when a "
            "budget ends the run. Use stop.rounds alone, or set defence.noise."
        )
    # Sketches have an epsilon of their own, so the noise of training is still worth setting.
    if reason := no_epsilon_reason(replace(settings, sketch=None)):
        return f"No epsilon can be proved, since {reason}."
    reason = no_amplification_reason(replace(settings, active=None))
    if reason and settings.protocol_type.hides_in_sums(settings.protocol):
        return (
            f"Clients in one sum cannot share the noise, since {reason}, so each would add all of "
            "it. Change that, or set defence.noise."
        )
    return None


def _with_dense_uploads_under_noise(settings: Settings) -> Settings:
    """Noise changes every row, so there are none to leave out, and no size depends on a profile."""
    is_noise_last = all(plugin.stage < AFTER_NOISE for plugin, _ in settings.defences)
    if not (settings.defence.adds_noise and is_noise_last):
        return settings
    network = settings.network.model_copy(update={"changed_rows_only": False})
    return replace(settings, network=network)
