"""`optimize` and its ask/tell form, `start`; and `resolve`, where names, presets and budgets become a configuration."""

import copy
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from moo_nas import registry
from moo_nas.algorithms.guided.auto import AUTO, GUIDED, PLAIN, automatic
from moo_nas.core.algorithm import Algorithm, Plan
from moo_nas.core.errors import UserError, notices, unknown, warn_once
from moo_nas.core.problem import MAX_OBJECTIVES, Problem, names_of
from moo_nas.core.representation import Representation
from moo_nas.core.settings import section
from moo_nas.core.spaces import Box
from moo_nas.evaluation.evaluator import Planned, Trains
from moo_nas.loop.configuration import UNLIMITED, Budget, Configuration, Options, setup_of
from moo_nas.loop.result import Result
from moo_nas.loop.run import Run
from moo_nas.loop.solutions import solutions_in
from moo_nas.plugins import (
    as_problem,
    check_preset,
    get_algorithm,
    get_representation,
    load_problem,
    loaded_from,
    reloaded,
    section_of,
)
from moo_nas.variables.space import Variables

CHILDREN_A_WORKER = 8
"""A steady-state engine's default batch. Workers wait for the slowest of a batch, so one each would leave them idle."""


def optimize(
    problem: Any,
    algorithm: str | Algorithm = AUTO,
    representation: str | Representation | None = None,
    *,
    checkpoint: str | Path | None = None,
    progress: Callable[[int, int], None] | None = None,
    callback: Callable[[Result], object] | None = None,
    **options: Any,
) -> Result:
    """Run a search. The options are those of `resolve`: `evaluations`, `seconds`, `pop_size`, `seed` and so on.

    `checkpoint` is a file that the run saves itself to, and continues from if it exists.
    `progress` is called now and then with the evaluations so far and the budget.
    `callback` is called between broods with the result so far. If it returns True, the run stops.
    """
    run = start(problem, algorithm, representation, **options)
    return run.finish(progress, None if checkpoint is None else Path(checkpoint), callback=callback)


def start(
    problem: Any,
    algorithm: str | Algorithm = AUTO,
    representation: str | Representation | None = None,
    **options: Any,
) -> Run:
    """Set up a run without starting it, for `ask` and `tell`. The options are those of `resolve`."""
    run = Run(partial(resolve, problem, algorithm, representation, **options))
    if is_automatic(algorithm):
        (warn_once if run.algorithm.label == GUIDED else notices.info)(f"auto chose the engine {run.algorithm.label}.")
    explain_batch(run.configuration)
    return run


def resolve(
    problem: Any,
    algorithm: str | Algorithm,
    representation: str | Representation | None,
    inherited: Mapping[str, Any],
    /,
    *,
    evaluations: int | None = None,
    generations: int | None = None,
    steps: int | None = None,
    pop_size: int | None = None,
    preset: str | None = None,
    surrogate: str | None = None,
    initial: Any = None,
    settings: Mapping[str, Any] | None = None,
    **others: Any,
) -> Configuration:
    """What a run with these arguments would be. Mistakes in them are refused here.

    `problem`, `algorithm` and `representation` are names or objects; a pymoo problem is one too. `settings` holds
    what `--set` would, such as `{"moead.decomposition": "pbi"}`; keys for plugins that this run lacks are passed over.
    `initial` holds solutions to start from, which are the first that the run evaluates.
    The `others` are `Options`. `inherited` holds the defaults of a stored run that this one continues.
    """
    for name in others.keys() - Options.names():
        if name in (of_optimize := ("checkpoint", "progress", "callback")):
            raise UserError(f"{name} is an option of optimize. With ask and tell the loop is yours: see run.save.")
        raise unknown("option", name, [*(resolve.__kwdefaults__ or ()), *Options.names(), *of_optimize])
    options = Options(**others)
    chosen = dict(settings or {}) | ({} if pop_size is None else {"pop_size": pop_size})
    is_auto = is_automatic(algorithm)
    algorithm = get_algorithm(PLAIN if is_auto else algorithm) if isinstance(algorithm, str) else algorithm
    _check_kind(algorithm, Algorithm)
    problem = _problem(problem, preset, inherited, chosen)
    preset = _preset(problem, preset)
    representation = _representation(problem, representation)
    problem = problem.for_run(options.seed, representation.name)
    if options.seconds and isinstance(problem, Planned):
        searching = max(options.seconds * problem.search_share, 1e-3)
        problem, options = problem.within(options.seconds), replace(options, seconds=searching)
    _check_objectives(problem)

    repeats_are_common = preset != "paper" and not isinstance(problem.space, Box | Variables)
    suggested = {**({"distinct": True} if repeats_are_common else {}), **inherited, **problem.defaults()}
    budget = Budget(evaluations=evaluations, generations=generations, steps=steps)
    if budget == Budget():
        usual = {name: suggested[name] for name in Budget.names() if name in suggested}
        budget = Budget.of({"evaluations": UNLIMITED} if options.seconds else usual)
    if is_auto:
        plain = algorithm.configured(preset, suggested, chosen)
        total = budget.total(plain.pop_size, plain.start(setup_of(problem, representation)))
        algorithm = get_algorithm(automatic(problem, preset, total, inherited.get("algo")))
        budget = Budget(evaluations=total)
    _check_keys(chosen, problem, algorithm, representation)
    algorithm = algorithm.configured(preset, suggested, chosen)
    representation = representation.configured(preset, {**algorithm.defaults(), **suggested}, chosen)

    plan = algorithm.start(setup_of(problem, representation))
    if not isinstance(plan, Plan):
        raise UserError(f"{type(algorithm).__name__}.start must return a Plan, with the engine in it.")
    busy = 1
    if plan.brood == 1 < options.parallel:
        busy = min(CHILDREN_A_WORKER * options.parallel, max(algorithm.pop_size, options.parallel))
        busy = options.parallel if plan.wrapper else busy  # Each evaluation counts for more than a short wait.
    own = problem.defaults().get("batch") if plan.wrapper else None
    if (batch := options.batch or own or inherited.get("batch", busy)) > 1:
        plan = algorithm.start(setup_of(problem, representation, batch))
    total, assistance = budget.total(algorithm.pop_size, plan), _surrogate(problem, surrogate, chosen)
    given = [] if initial is None else solutions_in(initial, problem.space)
    if (wider := problem.space.including(given)) is not problem.space:
        problem = copy.copy(problem)
        problem.space = wider
    return Configuration(
        problem, algorithm, representation, options, batch, plan.brood, total, assistance, inherited, given
    )


def is_automatic(algorithm: object) -> bool:
    return isinstance(algorithm, str) and registry.simplified(algorithm) == AUTO


def _problem(problem: Any, preset: str | None, inherited: Mapping[str, Any], chosen: Mapping[str, Any]) -> Problem:
    if isinstance(problem, str | Path):
        dotted = {key: value for key, value in {**inherited, **chosen}.items() if "." in key}
        return load_problem(str(problem), preset or "default", dotted)
    built = as_problem(problem)
    for name in section(chosen, section_of(built)) | section(chosen, "problem"):
        raise UserError(f"{built.name} is already built. Pass {name} to get_problem instead.")
    if (source := loaded_from(built)) and section(inherited, section_of(built)).keys() - source["settings"].keys():
        return reloaded(source, inherited)  # as the stored run met it
    return built


def _preset(problem: Problem, preset: str | None) -> str:
    if preset is not None:
        check_preset(preset)
    if preset not in (None, problem.preset) and problem.defaults():
        raise UserError(
            f"{problem.name} was built for the {problem.preset} preset. Pass preset={preset!r} to get_problem."
        )
    return preset or problem.preset


def _representation(problem: Problem, wanted: str | Representation | None) -> Representation:
    if wanted is None:
        wanted = problem.defaults().get("representation", problem.space.usual_representation)
    representation = get_representation(wanted) if isinstance(wanted, str) else wanted
    _check_kind(representation, Representation)
    if not isinstance(problem.space, representation.spaces):
        known = registry.representations
        fitting = [name for name in known.names() if isinstance(problem.space, known[name].spaces)]
        raise UserError(f"{representation.name} cannot search {problem.name}. It works with: {', '.join(fitting)}.")
    return representation


def _surrogate(problem: Problem, model: str | None, chosen: Mapping[str, Any]) -> dict[str, Any] | None:
    if model is None:
        for name in section(chosen, "surrogate"):
            raise UserError(
                f'surrogate.{name} has no effect without a surrogate. Add --surrogate kpls, or surrogate="kpls".'
            )
        return None
    if not isinstance(problem, Trains):
        raise UserError(f"A surrogate saves training, and {problem.name} trains nothing. Leave the surrogate out.")
    return {"model": model, **section(chosen, "surrogate")}


def explain_batch(configuration: Configuration) -> None:
    """Say which batch a steady-state engine took, or that a batch or some workers are of no use."""
    label, options, brood = configuration.algorithm.label, configuration.options, configuration.brood
    if options.batch is None and configuration.batch > 1 and not configuration.plan().wrapper:
        notices.warning(
            f"{label} takes batch={brood} to keep the workers busy. With batch=1 it is the textbook engine."
        )
    elif (
        configuration.batch > 1 and brood == configuration.algorithm.start(replace(configuration.setup, batch=1)).brood
    ):
        warn_once(f"batch has no effect on {label}, which breeds {brood} children at a time.")
    elif brood < options.parallel and not options.cluster:
        warn_once(f"{label} breeds {brood} at a time, so some of the {options.parallel} workers will stay idle.")


def _check_kind(plugin: object, kind: type) -> None:
    if not isinstance(plugin, kind):
        advice = f"Write {plugin.__name__}()." if isinstance(plugin, type) else "Give its name, or one of those."
        raise UserError(f"{plugin!r:.60} is not an instance of {kind.__name__}. {advice}")


def _check_objectives(problem: Problem) -> None:
    names = names_of(problem)
    if not 1 <= len(names) <= MAX_OBJECTIVES:
        raise UserError(f"A problem needs 1 to {MAX_OBJECTIVES} objectives, not {len(names)}.")
    for name in names:
        if names.count(name) > 1:
            raise UserError(f"Two objectives are called {name!r}. Give each its own name.")
        if name in ("selected", "solution"):
            raise UserError(f"An objective cannot be named {name}: a front's table has that column. Rename it.")


def _check_keys(settings: Mapping[str, Any], problem: Problem, *plugins: Algorithm | Representation) -> None:
    """Refuse a key that belongs to nobody. One that belongs to a plugin outside this run is a study's business."""
    fields = sorted({name for plugin in plugins for name in setting_names(plugin)})
    here = {"surrogate", "problem", section_of(problem), *(name for each in plugins for name in each.label.split("+"))}
    for key in settings:
        prefix, dot, _ = key.partition(".")
        if not dot and key not in fields:
            raise unknown("setting", key, fields)
        if dot and prefix not in here:
            others = [*registry.algorithms.names(), *registry.variants.names(), *registry.representations.names()]
            if prefix not in (sections := [*others, *sorted(here - set(others)), *registry.SECTIONS]):
                raise unknown("setting prefix", prefix, dict.fromkeys(sections))


def setting_names(plugin: Algorithm | Representation) -> set[str]:
    """A variant's include its engine's."""
    engine = getattr(plugin, "engine", None)
    return plugin.names() - {"engine"} | (setting_names(engine) if engine else set())
