"""The hops of a few tokens in simulated time."""

from typing import Any

from matplotlib.axes import Axes

from analysis.errors import ResultsError, unknown
from analysis.figures.canvas import finish, legend_entry, prepared
from analysis.figures.series import series_of
from analysis.figures.style import GREY, INK, plain
from analysis.names import METRICS
from analysis.results import Results

SERVER = -1
LOST: dict[str, Any] = {
    "marker": "X",
    "color": INK,
    "markersize": 6,
    "linestyle": "none",
    "markeredgewidth": 0,
}


def token_timeline(
    results: Results,
    ax: Axes | None = None,
    *,
    run_id: str | None = None,
    walks: int = 6,
    legend: bool = True,
) -> Axes:
    """A row for each of a run's first walks: bars are messages in transit, gaps are visits."""
    hops = results.details("hops")
    if hops.empty:
        raise ResultsError("These results record no hop: no run sent a token.")
    if run_id is not None and run_id not in set(hops["run_id"]):
        raise unknown("run with hops", run_id, hops["run_id"])
    run_id = run_id or hops["run_id"].iloc[0]
    # Acknowledgements travel while the token rests, and would fill its gaps.
    hops = hops[(hops["run_id"] == run_id) & ~hops["kind"].str.startswith("ack")]
    groups = results.finished.loc[results.finished["run_id"] == run_id, "group"]
    colour = series_of(results, groups.iloc[:1])[0].style.colour
    shown = sorted(hops["walk"].unique())[:walks]
    ax = prepared(ax, grid="x")
    for row, walk in enumerate(shown):
        own = hops[hops["walk"] == walk]
        arrived = own["arrived"].fillna(own["sent"])
        delivered = own["delivered"].astype(str) == "True"
        with_server = (own[["sender", "receiver"]] == SERVER).any(axis="columns")
        ax.hlines(row, own["sent"].min(), arrived.max(), INK, linewidth=0.7, zorder=1)
        look: dict[str, Any] = {"edgecolor": "white", "linewidth": 0.3, "zorder": 2}
        colours = [GREY if server else colour for server in with_server]
        ax.barh(row, arrived - own["sent"], 0.5, own["sent"], color=colours, **look)
        if not delivered.all():
            ax.plot(arrived[~delivered], [row] * (~delivered).sum(), zorder=3, **LOST)
            legend_entry(ax, "not delivered", **LOST)
        if with_server.any():
            legend_entry(
                ax, "to or from the server", color=GREY, linewidth=6, solid_capstyle="butt"
            )
    legend_entry(ax, "waiting or training", color=INK, linewidth=0.7)
    ax.set_yticks(range(len(shown)), [plain(str(walk)) for walk in shown])
    ax.set_ylim(len(shown) - 0.5, -0.5)
    ax.locator_params(axis="x", nbins=5)
    return finish(ax, METRICS["time"], "Walk", legend)
